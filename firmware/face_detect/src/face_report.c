#include "face_report.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 2, 3))) static void append(face_report *report, const char *format,
                                                         ...)
{
    size_t room = sizeof report->text - report->length;
    va_list values;
    va_start(values, format);
    size_t length = (size_t)vsnprintf(report->text + report->length, room, format, values);
    va_end(values);
    report->length += length < room ? length : room - 1;
}

/* Printing floats takes much stack, and ESP-IDF's small printf cannot do it. */
static int whole(float value) { return (int)lroundf(value); }

static void append_face(face_report *report, const face_box *face)
{
    int percent = whole(100 * face->score);
    append(report, "{\"score\":%d.%02d,\"box\":[%d,%d,%d,%d],\"landmarks\":[", percent / 100,
           percent % 100, whole(face->x), whole(face->y), whole(face->width), whole(face->height));
    for (int i = 0; i < FACE_LANDMARKS; i++) {
        const face_point *point = &face->landmarks[i];
        append(report, "%s[%d,%d]", i ? "," : "", whole(point->x), whole(point->y));
    }
    append(report, "]}");
}

void face_report_faces(face_report *report, const dlq_frame *frame, int milliseconds,
                       const face_box *faces, int count)
{
    report->length = 0;
    append(report, "{\"width\":%d,\"height\":%d,\"ms\":%d,\"faces\":[", (int)frame->width,
           (int)frame->height, milliseconds);
    for (int i = 0; i < count; i++) {
        if (i) append(report, ",");
        append_face(report, &faces[i]);
    }
    append(report, "]}");
}

void face_report_error(face_report *report, const char *cause)
{
    report->length = 0;
    append(report, "{\"error\":\"%s\"}", cause);
}

void face_report_saturated(face_report *report, int layer)
{
    report->length = 0;
    append(report, "{\"error\":\"%s\",\"saturated_layer\":%d}",
           dlq_status_text(DLQ_ERROR_SATURATED), layer);
}
