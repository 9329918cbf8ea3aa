/* Copies of short runs, where a call to memcpy would cost more than the work. */
#ifndef DLQ_COPY_H
#define DLQ_COPY_H

#include <stdint.h>

/* `count` runs of `length` elements each; the steps lead from one run to the next. */
typedef struct {
    int32_t count, length, to_step, from_step;
} dlq_runs;

void dlq_copy_runs(int16_t *to, const int16_t *from, const dlq_runs *runs);

/* Ignores from_step. */
void dlq_zero_runs(int16_t *to, const dlq_runs *runs);

#endif
