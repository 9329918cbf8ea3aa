/* One view of the three matrix types, so that each job is written once. Functions that return
 * bool or a pointer have reported their failure. */
#ifndef DLQ_MATRIX_H
#define DLQ_MATRIX_H

#include <stdbool.h>

#include "../q16/dlq_fixed.h"
#include "dl_lib_matrix3dq.h"
#include "dlq_model.h"

/* Each value is the size of an item. */
typedef enum { DLQ_U8 = 1, DLQ_Q16 = 2, DLQ_F32 = 4 } dlq_item_type;

typedef struct {
    int32_t w, h, c, n, count, exponent;
    dlq_item_type type;
    void *item;
} dlq_view;

/* These keep byte counts, window positions and sums of exponents inside 32 bits. */
enum { DLQ_MOST_ITEMS = 1 << 26, DLQ_LARGEST_EXPONENT = 10000 };

/* Calls the error handler, and returns false. */
bool dlq_refuse(const char *cause);

static inline bool dlq_require(bool holds, const char *cause) { return holds || dlq_refuse(cause); }

/* The number of items, or 0 if no matrix can have this shape. */
int32_t dlq_item_count(int n, int w, int h, int c);

bool dlq_check_writes(const void *block); /* that the assembly makes there */
bool dlq_check_exponent(int exponent);

/* `matrix` is a dl_matrix3du_t, dl_matrix3dq_t or dl_matrix3d_t, as `type` says. */
bool dlq_view_of(dlq_view *view, const void *matrix, dlq_item_type type);

/* The same for a feature map, whose n is 1. */
bool dlq_view_map(dlq_view *view, const void *matrix, dlq_item_type type);

/* The same for a bias or its like. */
bool dlq_view_channels(dlq_view *view, const void *matrix, dlq_item_type type, int32_t channels);

bool dlq_check_same_shape(const dlq_view *a, const dlq_view *b);

bool dlq_check_apart(const dlq_view *out, const dlq_view *in);

static inline void *dlq_item_at(const dlq_view *view, int32_t index)
{
    return (uint8_t *)view->item + index * (int32_t)view->type;
}

static inline dlq_rows dlq_rows_of(const dlq_view *view)
{
    dlq_rows rows = {view->item, (uint32_t)(view->w * view->c) * view->type, (uint32_t)view->h};
    return rows;
}

/* A job whose one row is all of `out`, as pixels of `channels`. */
static inline dlq_job dlq_flat_job(const dlq_view *out, const void *a, const void *b,
                                   int32_t channels)
{
    dlq_job job = {.y = {0, 1},
                   .x = {0, out->count / channels},
                   .c = {0, channels},
                   .out = {out->item, 0, 1},
                   .in = {{(uint8_t *)a, 0, 1}, {(uint8_t *)b, 0, 1}}};
    return job;
}

/* Copies `count` float or int16 items, at the given steps. */
void dlq_copy_channel(void *to, int32_t to_step, const void *from, int32_t from_step, int32_t count,
                      dlq_item_type type);

/* `out` may be `a` or `b`. */
void dlq_add_real_views(const dlq_view *out, const dlq_view *a, const dlq_view *b);
void dlq_add_q16_views(const dlq_view *out, const dlq_view *a, const dlq_view *b);

#endif
