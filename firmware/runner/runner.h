#ifndef RUNNER_H
#define RUNNER_H

#ifdef __cplusplus
extern "C" {
#endif

/* Opens the serial port, tests the stored model, and then answers requests for ever. */
void runner_serve(void);

#ifdef __cplusplus
}
#endif
#endif
