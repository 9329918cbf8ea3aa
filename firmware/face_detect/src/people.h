/* Who the faces are. These do nothing unless `dlq face setup` was given an embedder. */
#ifndef PEOPLE_H
#define PEOPLE_H

#include "face_report.h"

/* Loads the gallery, and prints who is in it. */
void people_start(dlq_context *detector);

/* Names the best few faces, and enrols one if that was asked for. `names` starts as zeros. */
dlq_status people_examine(const dlq_frame *frame, face_box *faces, int count, face_name *names,
                          int *saturated_layer);

/* Between frames: saves what was enrolled, and obeys the commands that have come. */
void people_serve(void);

#endif
