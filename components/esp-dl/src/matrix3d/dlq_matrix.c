/* Checks of the caller's matrices, and the error handler. */
#include "dlq_matrix.h"

#include <stdio.h>

#include "../port/dlq_port_memory.h"

static dl_error_handler error_handler;

void dl_lib_set_error_handler(dl_error_handler handler) { error_handler = handler; }

bool dlq_refuse(const char *cause)
{
    if (error_handler) {
        error_handler(cause);
    } else { /* fprintf would take a kilobyte of stack */
        fputs("dl_matrix3d: ", stderr);
        fputs(cause, stderr);
        fputs("\n", stderr);
    }
    return false;
}

int32_t dlq_item_count(int n, int w, int h, int c)
{
    const int lengths[] = {n, w, h, c};
    int32_t count = 1;
    for (int axis = 0; axis < 4; axis++) {
        if (lengths[axis] < 1 || lengths[axis] > DLQ_MOST_ITEMS / count)
            return dlq_refuse("a matrix needs lengths of 1 or more, and at most 2^26 items");
        count *= lengths[axis];
    }
    return count;
}

bool dlq_check_exponent(int exponent)
{
    return dlq_require(exponent >= -DLQ_LARGEST_EXPONENT && exponent <= DLQ_LARGEST_EXPONENT,
                       "an exponent is outside -10000..10000");
}

bool dlq_check_writes(const void *block)
{
    (void)block;
    return dlq_require(
        !dlq_port_loses_writes(block),
        "int16 values lie in PSRAM, where an ESP32 before revision 3 can lose writes");
}

bool dlq_view_of(dlq_view *view, const void *matrix, dlq_item_type type)
{
    const dl_matrix3du_t *u = matrix;
    const dl_matrix3dq_t *q = matrix;
    const dl_matrix3d_t *f = matrix;
    if (!matrix) {
        *view = (dlq_view){.type = type};
        return dlq_refuse("a matrix is NULL");
    }
    if (type == DLQ_U8)
        *view = (dlq_view){u->w, u->h, u->c, u->n, 0, 0, type, u->item};
    else if (type == DLQ_Q16)
        *view = (dlq_view){q->w, q->h, q->c, q->n, 0, q->exponent, type, q->item};
    else
        *view = (dlq_view){f->w, f->h, f->c, f->n, 0, 0, type, f->item};
    view->count = dlq_item_count(view->n, view->w, view->h, view->c);
    return view->count && dlq_require(view->item, "a matrix has no items") &&
           dlq_check_exponent(view->exponent) && (type != DLQ_Q16 || dlq_check_writes(view->item));
}

bool dlq_view_map(dlq_view *view, const void *matrix, dlq_item_type type)
{
    return dlq_view_of(view, matrix, type) &&
           dlq_require(view->n == 1, "a feature map must have n = 1");
}

bool dlq_view_channels(dlq_view *view, const void *matrix, dlq_item_type type, int32_t channels)
{
    return dlq_view_of(view, matrix, type) &&
           dlq_require(view->count == channels,
                       "a bias, alpha, scale or offset needs one item for each channel");
}

bool dlq_check_same_shape(const dlq_view *a, const dlq_view *b)
{
    return dlq_require(a->w == b->w && a->h == b->h && a->c == b->c && a->n == b->n,
                       "two matrices differ in shape");
}

bool dlq_check_apart(const dlq_view *out, const dlq_view *in)
{
    return dlq_require((uintptr_t)dlq_item_at(out, out->count) <= (uintptr_t)in->item ||
                           (uintptr_t)dlq_item_at(in, in->count) <= (uintptr_t)out->item,
                       "the output overlaps an input, and this cannot work in place");
}
