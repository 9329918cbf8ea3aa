/* One frame's result as a line of JSON, for the serial port and the live page. */
#ifndef FACE_REPORT_H
#define FACE_REPORT_H

#include "face_detect.h"

#define FACE_REPORT_CAPACITY 16

typedef struct {
    size_t length;
    /* A face has 14 numbers of at most 11 characters, and 63 other characters. */
    char text[96 + 224 * FACE_REPORT_CAPACITY];
} face_report;

/* `count` is at most FACE_REPORT_CAPACITY. */
void face_report_faces(face_report *report, const dlq_frame *frame, int milliseconds,
                       const face_box *faces, int count);

/* `cause` is short, and needs no escapes in JSON. */
void face_report_error(face_report *report, const char *cause);

/* The error DLQ_ERROR_SATURATED, with the number of the layer. */
void face_report_saturated(face_report *report, int layer);

#endif
