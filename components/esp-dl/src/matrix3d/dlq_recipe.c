/* Checks a recipe's shapes, and picks the path that runs it. */
#include "dlq_recipe.h"
#include "dlq_matrix_memory.h"

typedef struct {
    dlq_task task;
    dlq_view out, bias, alpha;
} layer_plan;

/* Repacking a weight costs about as much as the exact path spends on an output's sum, over this.
 * The longest packed sum keeps the total of the weights' magnitudes inside 32 bits. */
enum { REPACKS_PER_OUTPUT = 14, LONGEST_PACKED_SUM = 1 << 16 };

/* The portable loop for exact sums holds 65,535 products, the packing's zeros among them. */
enum { LONGEST_SLOPED_SUM = 1 << 14 };

/* Leaves the filter in the task, as a convolution's. */
static bool select_filter(dlq_task *task, const dlq_recipe *recipe, int index)
{
    dlq_view *f = &task->filter;
    unsigned flags = recipe->flags;
    if (!dlq_view_of(f, recipe->filters[index], recipe->type)) return false;
    if (flags & DLQ_DENSE) {
        if (f->n != 1 || f->c != 1) return dlq_refuse("a fully connected filter needs n = c = 1");
        f->n = f->h, f->c = f->w, f->w = f->h = 1;
    }
    task->outputs = flags & DLQ_DEPTHWISE ? f->c : f->n;
    if (f->c != task->in.c)
        return dlq_refuse("the filter's inputs differ from the input's channels");
    if (flags & DLQ_DEPTHWISE && f->n != 1) return dlq_refuse("a depthwise filter needs n = 1");
    if ((flags & DLQ_1X1 && (f->w != 1 || f->h != 1)) ||
        (flags & DLQ_3X3 && (f->w != 3 || f->h != 3)) ||
        (flags & DLQ_GLOBAL && (f->w != task->in.w || f->h != task->in.h)))
        return dlq_refuse("the filter's window is not the one that this function takes");
    return dlq_require(!recipe->alpha || recipe->type != DLQ_Q16 ||
                           f->count / task->outputs <= DLQ_LONGEST_PRELU_SUM,
                       "with PReLU a filter has at most 65,536 weights for each output");
}

static bool plan_layer(layer_plan *plan, const void *matrix, const dlq_recipe *recipe)
{
    dlq_task *task = &plan->task;
    dlq_view *in = &task->in;
    task->flags = recipe->flags;
    if (!dlq_view_of(in, matrix, dlq_input_type(recipe))) return false;
    if (recipe->flags & DLQ_DENSE) in->c = in->count, in->w = in->h = in->n = 1;
    if (in->n != 1) return dlq_refuse("a feature map must have n = 1");

    int32_t channels = 0;
    for (int i = 0; i <= recipe->extra_filters; i++) {
        if (!select_filter(task, recipe, i)) return false;
        channels += task->outputs;
    }
    int32_t rows =
        dlq_plan_window(&task->window, in, task->filter.w, task->filter.h, recipe->slide);
    task->window.out_channels = channels;
    plan->bias.item = plan->alpha.item = NULL;
    if (!rows) return false;
    plan->out = (dlq_view){task->window.out_width, rows, channels, 1, .exponent = recipe->exponent,
                           .type = recipe->type};
    if ((recipe->bias || recipe->flags & DLQ_WITH_BIAS) &&
        !dlq_view_channels(&plan->bias, recipe->bias, recipe->type, channels))
        return false;
    if ((recipe->alpha || recipe->flags & DLQ_WITH_PRELU) &&
        !dlq_view_channels(&plan->alpha, recipe->alpha, recipe->type, channels))
        return false;
    return dlq_check_exponent(recipe->exponent);
}

static void *items_from(const dlq_view *view, int32_t first)
{
    return view->item ? dlq_item_at(view, first) : NULL;
}

static bool run_q16(const layer_plan *plan, int32_t first)
{
    const dlq_task *task = &plan->task;
    int32_t sum_exponent = task->in.exponent + task->filter.exponent - plan->out.exponent;
    const dlq_output_stage stage = {
        .bias = items_from(&plan->bias, first),
        .alpha = items_from(&plan->alpha, first),
        .sum_exponent = sum_exponent,
        .bias_exponent = plan->bias.item ? plan->bias.exponent - plan->out.exponent : sum_exponent,
        .alpha_exponent = plan->alpha.item ? plan->alpha.exponent : 0,
        .low = task->flags & DLQ_WITH_RELU ? 0 : INT16_MIN,
        .high = INT16_MAX,
    };
    int32_t length = task->filter.count / task->outputs, pixels = plan->out.w * plan->out.h;
    bool is_depthwise = task->flags & DLQ_DEPTHWISE;
    bool has_loop = is_depthwise
                        ? task->flags & DLQ_3X3
                        : pixels > dlq_max(length / REPACKS_PER_OUTPUT, 1) &&
                              length <= (stage.alpha ? LONGEST_SLOPED_SUM : LONGEST_PACKED_SUM);
    if (!has_loop || !dlq_suits_fast_loops(&stage))
        return dlq_run_exact(task, &stage, (dlq_range){0, task->outputs});
    return (is_depthwise ? dlq_run_taps : dlq_run_packed)(task, &stage);
}

static bool run_plan(layer_plan *plan, const dlq_recipe *recipe)
{
    dlq_task *task = &plan->task;
    task->out = dlq_rows_of(&plan->out);
    for (int32_t i = 0, first = 0; i <= recipe->extra_filters; i++, first += task->outputs) {
        if (recipe->extra_filters) select_filter(task, recipe, i);
        task->out.data = dlq_item_at(&plan->out, first);
        if (!(recipe->type == DLQ_Q16 ? run_q16(plan, first)
                                      : dlq_run_real(task, items_from(&plan->bias, first))))
            return false;
    }
    return true;
}

void *dlq_run_recipe(const void *in, const dlq_recipe *recipe)
{
    layer_plan plan;
    void *out = plan_layer(&plan, in, recipe) ? dlq_new_matrix(&plan.out) : NULL;
    if (!out || run_plan(&plan, recipe)) return out;
    dlq_free_matrix(out, recipe->type);
    return NULL;
}

void *dlq_run_recipe_freeing(void *in, const dlq_recipe *recipe)
{
    return dlq_hand_over(dlq_run_recipe(in, recipe), in, dlq_input_type(recipe),
                         recipe->slide.padding);
}

bool dlq_run_recipe_into(void *out, const void *in, const dlq_recipe *recipe)
{
    layer_plan plan;
    dlq_view given;
    if (!dlq_view_of(&given, out, recipe->type) || !plan_layer(&plan, in, recipe)) return false;
    if (recipe->flags & DLQ_DENSE) given.c = given.count, given.w = given.h = given.n = 1;
    if (!dlq_check_same_shape(&given, &plan.out) || !dlq_check_apart(&given, &plan.task.in))
        return false;
    plan.out = given;
    return run_plan(&plan, recipe);
}
