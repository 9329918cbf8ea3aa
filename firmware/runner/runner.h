#ifndef RUNNER_H
#define RUNNER_H

/* Runs the model's self-test, and then answers requests for ever. */
void runner_serve(void);

#endif
