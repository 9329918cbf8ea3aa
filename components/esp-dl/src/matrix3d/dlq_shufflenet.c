/* Channel shuffles and splits, and the two units of ShuffleNet V2. */
#include "dlq_matrix_memory.h"
#include "dlq_recipe.h"

static void move_channel(const dlq_view *out, int32_t to, const dlq_view *in, int32_t from)
{
    int32_t pixels = in->count / in->c, exponent = in->exponent - out->exponent;
    dlq_copy_channel(dlq_item_at(out, to), out->c, dlq_item_at(in, from), in->c, pixels, in->type);
    for (int32_t p = 0; exponent && p < pixels; p++) {
        int16_t *item = dlq_item_at(out, p * out->c + to);
        *item = dlq_times_power(*item, exponent);
    }
}

/* Takes channels from the inputs in turn, and fills the outputs one after the other. */
static void deal(dlq_item_type type, int inputs, const void *const *in, int outputs,
                 void *const *out)
{
    dlq_view views[4], *from = views, *to = views + inputs;
    int32_t unplaced = 0;
    for (int i = 0; i < inputs + outputs; i++) {
        dlq_view *view = &views[i];
        if (!dlq_view_map(view, i < inputs ? in[i] : out[i - inputs], type) ||
            !dlq_require(view->w == from->w && view->h == from->h &&
                             (i >= inputs || view->c == from->c),
                         "matrices to shuffle or split differ in shape"))
            return;
        for (int other = 0; i >= inputs && other < i; other++)
            if (!dlq_check_apart(view, &views[other])) return;
        unplaced += i < inputs ? view->c : -view->c;
    }
    if (!dlq_require(!unplaced, "the outputs must have as many channels as the inputs")) return;
    for (int32_t i = 0, c = 0; i < inputs * from->c; i++, c++) {
        if (c == to->c) to++, c = 0;
        move_channel(to, c, &from[i % inputs], i / inputs);
    }
}

void dl_matrix3d_split_c(const dl_matrix3d_t *in, dl_matrix3d_t *out1, dl_matrix3d_t *out2)
{
    deal(DLQ_F32, 1, (const void *[]){in}, 2, (void *[]){out1, out2});
}

void dl_matrix3dq_split_c(const dl_matrix3dq_t *in, dl_matrix3dq_t *out1, dl_matrix3dq_t *out2)
{
    deal(DLQ_Q16, 1, (const void *[]){in}, 2, (void *[]){out1, out2});
}

void dl_matrix3d_shuffle_c(const dl_matrix3d_t *a, const dl_matrix3d_t *b, dl_matrix3d_t *out)
{
    deal(DLQ_F32, 2, (const void *[]){a, b}, 1, (void *[]){out});
}

void dl_matrix3dq_shuffle_c(const dl_matrix3dq_t *a, const dl_matrix3dq_t *b, dl_matrix3dq_t *out)
{
    deal(DLQ_Q16, 2, (const void *[]){a, b}, 1, (void *[]){out});
}

void dl_matrix3d_shuffle_split_c(const dl_matrix3d_t *a, const dl_matrix3d_t *b,
                                 dl_matrix3d_t *out1, dl_matrix3d_t *out2)
{
    deal(DLQ_F32, 2, (const void *[]){a, b}, 2, (void *[]){out1, out2});
}

void dl_matrix3dq_shuffle_split_c(const dl_matrix3dq_t *a, const dl_matrix3dq_t *b,
                                  dl_matrix3dq_t *out1, dl_matrix3dq_t *out2)
{
    deal(DLQ_Q16, 2, (const void *[]){a, b}, 2, (void *[]){out1, out2});
}

static void *channel_shuffle(const void *matrix, dlq_item_type type, int groups)
{
    dlq_view in;
    if (!dlq_view_map(&in, matrix, type) ||
        !dlq_require(groups > 0 && in.c % groups == 0, "the groups do not divide the channels"))
        return NULL;
    dlq_view out = in;
    void *result = dlq_new_matrix(&out);
    for (int32_t c = 0; result && c < in.c; c++)
        move_channel(&out, c, &in, c % groups * (in.c / groups) + c / groups);
    return result;
}

dl_matrix3d_t *dl_matrix3d_channel_shuffle(const dl_matrix3d_t *in, int groups)
{
    return channel_shuffle(in, DLQ_F32, groups);
}

dl_matrix3dq_t *dl_matrix3dq_channel_shuffle(const dl_matrix3dq_t *in, int groups)
{
    return channel_shuffle(in, DLQ_Q16, groups);
}

typedef struct {
    const void *filter, *bias;
    int exponent;
} stage;

typedef struct {
    dlq_item_type type;
    unsigned flags;
    dlq_slide slide;
    stage trunk[3], side[2];
} unit;

/* A branch's stages alternate, and end with a 1x1 one. Frees `spent` after the first. */
static void *run_branch(const unit *u, const stage *stages, int count, const void *in, void *spent)
{
    for (int i = 0; i < count; i++) {
        dlq_recipe recipe = {u->type,
                             u->flags | DLQ_WITH_BIAS,
                             {1, 1, PADDING_VALID},
                             {stages[i].filter},
                             .bias = stages[i].bias,
                             .exponent = stages[i].exponent};
        bool is_pointwise = (count - i) % 2;
        recipe.flags |= is_pointwise ? DLQ_1X1 | DLQ_WITH_RELU : DLQ_3X3 | DLQ_DEPTHWISE;
        if (!is_pointwise) recipe.slide = u->slide;
        void *out = dlq_run_recipe(in, &recipe);
        dlq_free_matrix(spent, u->type);
        if (!(in = spent = out)) break;
    }
    return spent;
}

/* Interleaves the first `channels` of `side` with `branch`, which it frees. */
static void *join(const dlq_view *side, int32_t channels, void *branch)
{
    dlq_view trunk, out;
    void *result = NULL;
    if (branch && dlq_view_of(&trunk, branch, side->type) &&
        dlq_require(trunk.c == channels, "the two branches differ in channels")) {
        out = trunk, out.c *= 2;
        result = dlq_new_matrix(&out);
    }
    for (int32_t c = 0; result && c < channels; c++) {
        move_channel(&out, 2 * c, side, c);
        move_channel(&out, 2 * c + 1, &trunk, c);
    }
    dlq_free_matrix(branch, side->type);
    return result;
}

static void *stride_1(const unit *u, const void *matrix)
{
    dlq_view in;
    if (!dlq_view_map(&in, matrix, u->type) ||
        !dlq_require(in.c % 2 == 0, "a stride-1 unit needs an even number of channels"))
        return NULL;
    dlq_view half = in;
    half.c /= 2;
    void *second = dlq_new_matrix(&half);
    if (!second) return NULL;
    for (int32_t c = 0; c < half.c; c++) move_channel(&half, c, &in, half.c + c);
    return join(&in, half.c, run_branch(u, u->trunk, 3, second, second));
}

static void *stride_2(const unit *u, const void *in)
{
    dlq_view view;
    void *side = run_branch(u, u->side, 2, in, NULL), *result = NULL;
    if (side && dlq_view_of(&view, side, u->type))
        result = join(&view, view.c, run_branch(u, u->trunk, 3, in, NULL));
    dlq_free_matrix(side, u->type);
    return result;
}

dl_matrix3d_t *dl_matrix3dff_shufflenet_s1(const dl_matrix3d_t *in, const dl_matrix3d_t *expand,
                                           const dl_matrix3d_t *expand_bias,
                                           const dl_matrix3d_t *depthwise,
                                           const dl_matrix3d_t *depthwise_bias,
                                           const dl_matrix3d_t *project,
                                           const dl_matrix3d_t *project_bias)
{
    const unit u = {DLQ_F32,
                    0,
                    {1, 1, PADDING_SAME},
                    .trunk = {{expand, expand_bias, 0},
                              {depthwise, depthwise_bias, 0},
                              {project, project_bias, 0}}};
    return stride_1(&u, in);
}

dl_matrix3d_t *
dl_matrix3dff_shufflenet_s2(const dl_matrix3d_t *in, const dl_matrix3d_t *expand,
                            const dl_matrix3d_t *expand_bias, const dl_matrix3d_t *depthwise,
                            const dl_matrix3d_t *depthwise_bias, const dl_matrix3d_t *project,
                            const dl_matrix3d_t *project_bias, const dl_matrix3d_t *side_depthwise,
                            const dl_matrix3d_t *side_depthwise_bias,
                            const dl_matrix3d_t *side_project,
                            const dl_matrix3d_t *side_project_bias, dl_padding_type padding)
{
    const unit u = {
        DLQ_F32,
        0,
        {2, 2, padding},
        {{expand, expand_bias, 0}, {depthwise, depthwise_bias, 0}, {project, project_bias, 0}},
        {{side_depthwise, side_depthwise_bias, 0}, {side_project, side_project_bias, 0}}};
    return stride_2(&u, in);
}

dl_matrix3dq_t *
dl_matrix3dqq_shufflenet_s1(const dl_matrix3dq_t *in, const dl_matrix3dq_t *expand,
                            const dl_matrix3dq_t *expand_bias, const dl_matrix3dq_t *depthwise,
                            const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *project,
                            const dl_matrix3dq_t *project_bias, int expand_exponent,
                            int depthwise_exponent, int project_exponent, dl_conv_mode mode)
{
    const unit u = {DLQ_Q16,
                    dlq_mode_flag(mode),
                    {1, 1, PADDING_SAME},
                    .trunk = {{expand, expand_bias, expand_exponent},
                              {depthwise, depthwise_bias, depthwise_exponent},
                              {project, project_bias, project_exponent}}};
    return stride_1(&u, in);
}

dl_matrix3dq_t *dl_matrix3dqq_shufflenet_s2(
    const dl_matrix3dq_t *in, const dl_matrix3dq_t *expand, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *depthwise, const dl_matrix3dq_t *depthwise_bias,
    const dl_matrix3dq_t *project, const dl_matrix3dq_t *project_bias,
    const dl_matrix3dq_t *side_depthwise, const dl_matrix3dq_t *side_depthwise_bias,
    const dl_matrix3dq_t *side_project, const dl_matrix3dq_t *side_project_bias,
    int expand_exponent, int depthwise_exponent, int project_exponent, int side_exponent,
    dl_padding_type padding, dl_conv_mode mode)
{
    const unit u = {DLQ_Q16,
                    dlq_mode_flag(mode),
                    {2, 2, padding},
                    {{expand, expand_bias, expand_exponent},
                     {depthwise, depthwise_bias, depthwise_exponent},
                     {project, project_bias, project_exponent}},
                    {{side_depthwise, side_depthwise_bias, side_exponent},
                     {side_project, side_project_bias, project_exponent}}};
    return stride_2(&u, in);
}
