/* The allocations of the matrix3d API. A function that returns NULL has reported its failure. */
#ifndef DLQ_MATRIX_MEMORY_H
#define DLQ_MATRIX_MEMORY_H

#include "dlq_matrix.h"

/* Allocates a matrix with the shape, type and exponent of `view`, and completes the view. */
void *dlq_new_matrix(dlq_view *view);

void dlq_free_matrix(void *matrix, dlq_item_type type);

/* Zeroed and word aligned; for dl_lib_free. */
void *dlq_scratch(int32_t count, int32_t size);

#endif
