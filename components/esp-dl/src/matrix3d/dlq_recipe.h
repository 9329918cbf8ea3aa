/* Every layer with weights is a recipe. The public functions only fill one in. */
#ifndef DLQ_RECIPE_H
#define DLQ_RECIPE_H

#include "dlq_task.h"

enum { DLQ_MOST_FILTERS = 4 };

typedef struct {
    dlq_item_type type; /* of the constants and the output */
    unsigned flags;
    dlq_slide slide;
    const void *filters[DLQ_MOST_FILTERS]; /* consecutive groups of output channels */
    int extra_filters;                     /* after the first */
    const void *bias, *alpha;
    int exponent;
} dlq_recipe;

static inline unsigned dlq_mode_flag(dl_conv_mode mode) { return mode == DL_C_IMPL ? DLQ_IN_C : 0; }

static inline dlq_item_type dlq_input_type(const dlq_recipe *recipe)
{
    return recipe->flags & DLQ_U8_INPUT ? DLQ_U8 : recipe->type;
}

/* Returns a new matrix, and keeps `in`. */
void *dlq_run_recipe(const void *in, const dlq_recipe *recipe);

/* The same, but frees `in` if the padding says so. */
void *dlq_run_recipe_freeing(void *in, const dlq_recipe *recipe);

/* Writes into the caller's matrix, at its exponent. */
bool dlq_run_recipe_into(void *out, const void *in, const dlq_recipe *recipe);

#endif
