/* One frame's result as a line of JSON, for the serial port and the live page. */
#ifndef FACE_REPORT_H
#define FACE_REPORT_H

#include "face_detect.h"

#define FACE_REPORT_CAPACITY 16
#define FACE_QUOTED_BYTES (2 * 63 + 3) /* of the longest name, in JSON */

typedef struct {
    int was_examined, is_too_far;
    const char *name; /* NULL for a stranger */
    float similarity;
} face_name;

typedef struct {
    size_t length;
    /* A face has 14 numbers of at most 11 characters, and 63 other characters, and its name. */
    char text[160 + (256 + FACE_QUOTED_BYTES) * FACE_REPORT_CAPACITY];
} face_report;

/* `count` is at most FACE_REPORT_CAPACITY. `obstacle` is NULL, or what holds an enrolment up. */
void face_report_faces(face_report *report, const dlq_frame *frame, int milliseconds,
                       const face_box *faces, const face_name *names, int count,
                       const char *obstacle);

/* A gallery's name as a JSON string. Returns `quoted`. */
const char *face_report_quote(const char *name, char quoted[FACE_QUOTED_BYTES]);

/* `cause` is short, and needs no escapes in JSON. */
void face_report_error(face_report *report, const char *cause);

/* The error DLQ_ERROR_SATURATED, with the number of the layer. */
void face_report_saturated(face_report *report, int layer);

#endif
