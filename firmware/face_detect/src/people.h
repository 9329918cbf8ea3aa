/* Who the faces are. These do nothing unless `dlq face setup` was given an embedder. */
#ifndef PEOPLE_H
#define PEOPLE_H

#include "face_report.h"

/* Loads the gallery, and prints who is in it. */
void people_start(dlq_context *detector);

/* Names the best few faces, and enrols one if that was asked for. `names` starts as zeros. */
dlq_status people_examine(const dlq_frame *frame, face_box *faces, int count, face_name *names,
                          int *saturated_layer);

/* After people_examine: why that frame did not serve the enrolment that is going on, or NULL. */
const char *people_obstacle(void);

/* Between frames: saves what was enrolled, and obeys the commands that have come. `fault` is the
 * last frame's, or NULL. */
void people_serve(const char *fault);

#endif
