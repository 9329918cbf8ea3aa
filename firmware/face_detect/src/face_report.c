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

/* A gallery holds no control characters, so only these two need an escape. */
const char *face_report_quote(const char *name, char quoted[FACE_QUOTED_BYTES])
{
    char *to = quoted;
    for (*to++ = '"'; *name; *to++ = *name++)
        if (*name == '"' || *name == '\\') *to++ = '\\';
    to[0] = '"', to[1] = '\0';
    return quoted;
}

static void append_share(face_report *report, const char *key, float share)
{
    int percent = whole(100 * fabsf(share));
    append(report, "\"%s\":%s%d.%02d,", key, share < 0 ? "-" : "", percent / 100, percent % 100);
}

static void append_face(face_report *report, const face_box *face, const face_name *who)
{
    append(report, "{");
    append_share(report, "score", face->score);
    if (who->was_examined) {
        char quoted[FACE_QUOTED_BYTES];
        append(report, "\"name\":%s,", who->name ? face_report_quote(who->name, quoted) : "null");
        append_share(report, "similarity", who->similarity);
    }
    if (who->is_too_far) append(report, "\"too_far\":true,");
    append(report, "\"box\":[%d,%d,%d,%d],\"landmarks\":[", whole(face->x), whole(face->y),
           whole(face->width), whole(face->height));
    for (int i = 0; i < FACE_LANDMARKS; i++) {
        const face_point *point = &face->landmarks[i];
        append(report, "%s[%d,%d]", i ? "," : "", whole(point->x), whole(point->y));
    }
    append(report, "]}");
}

void face_report_faces(face_report *report, const dlq_frame *frame, int milliseconds,
                       const face_box *faces, const face_name *names, int count,
                       const char *obstacle)
{
    report->length = 0;
    append(report, "{\"width\":%d,\"height\":%d,\"ms\":%d,\"faces\":[", (int)frame->width,
           (int)frame->height, milliseconds);
    for (int i = 0; i < count; i++) {
        if (i) append(report, ",");
        append_face(report, &faces[i], &names[i]);
    }
    append(report, "]");
    if (obstacle) append(report, ",\"enrolling\":\"%s\"", obstacle);
    append(report, "}");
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
