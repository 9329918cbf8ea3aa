/* The MobileNet and mobilefaceblock blocks. */
#include "dlq_matrix_memory.h"
#include "dlq_recipe.h"

enum { EXPAND, DEPTHWISE, PROJECT, STAGES };

typedef struct {
    dlq_recipe stages[STAGES];
    const dl_matrix3d_t *scales[STAGES], *offsets[STAGES]; /* of float batch normalisation */
    bool normalizes;
} block;

/* Completes stages that have only their constants and exponents. */
static void shape_stages(block *b, dlq_item_type type, unsigned flags, dlq_slide slide)
{
    for (int i = 0; i < STAGES; i++) {
        dlq_recipe *stage = &b->stages[i];
        stage->type = type;
        stage->flags |= flags | (i == DEPTHWISE ? DLQ_DEPTHWISE | DLQ_3X3 : DLQ_1X1);
        stage->slide = i == DEPTHWISE ? slide : (dlq_slide){1, 1, PADDING_VALID};
        if (i != PROJECT && !stage->alpha && !b->normalizes) stage->flags |= DLQ_WITH_RELU;
    }
}

/* What the float kernel leaves to do after a stage's convolution. */
static bool finish_real(const block *b, int i, dl_matrix3d_t *m)
{
    dlq_view each;
    if (b->stages[i].alpha) dl_matrix3d_p_relu(m, b->stages[i].alpha);
    if (!b->normalizes) return true;
    if (!dlq_view_channels(&each, b->scales[i], DLQ_F32, m->c) ||
        !dlq_view_channels(&each, b->offsets[i], DLQ_F32, m->c))
        return false;
    dl_matrix3d_batch_normalize(m, b->scales[i], b->offsets[i]);
    if (i != PROJECT) dl_matrix3d_relu(m);
    return true;
}

static bool add_shortcut(void *out, const void *in, dlq_item_type type)
{
    dlq_view sum, term;
    if (!dlq_view_of(&sum, out, type) || !dlq_view_of(&term, in, type) ||
        !dlq_check_same_shape(&sum, &term))
        return false;
    (type == DLQ_F32 ? dlq_add_real_views : dlq_add_q16_views)(&sum, &sum, &term);
    return true;
}

/* Frees `spent` and each stage's input as soon as nothing needs them. */
static void *run_stages(const block *b, const void *in, void *spent)
{
    dlq_item_type type = b->stages[0].type;
    for (int i = 0; i < STAGES; i++) {
        void *out = dlq_run_recipe(in, &b->stages[i]);
        dlq_free_matrix(spent, type);
        if (!out || (type == DLQ_F32 && !finish_real(b, i, out))) {
            dlq_free_matrix(out, type);
            return NULL;
        }
        in = spent = out;
    }
    return spent;
}

static void *face_block(block *b, void *in, dlq_item_type type, unsigned flags, dlq_slide slide,
                        int shortcut)
{
    void *owned = slide.padding == PADDING_SAME_DONT_FREE_INPUT ? NULL : in;
    shape_stages(b, type, flags, slide);
    if (!shortcut) return run_stages(b, in, owned);
    void *out = run_stages(b, in, NULL);
    if (out && !add_shortcut(out, in, type)) dlq_free_matrix(out, type), out = NULL;
    dlq_free_matrix(owned, type);
    return out;
}

/* These take the rest from the parameters of the function that they stand in. */
#define MOBILENET(input_flag)                                                                      \
    {                                                                                              \
        .stages = {{.flags = input_flag, .filters = {expand}, .alpha = expand_alpha},              \
                   {.filters = {depthwise}, .alpha = depthwise_alpha},                             \
                   {.flags = DLQ_WITH_BIAS, .filters = {project}, .bias = project_bias}}           \
    }
#define RUN_FACE_BLOCK(b, type, flags)                                                             \
    face_block(&b, in, type, flags, (dlq_slide){stride_x, stride_y, padding}, shortcut)

static void *mobilenet_real(block *b, const void *in, const dl_matrix3d_mobilenet_config_t *config)
{
    shape_stages(b, DLQ_F32, 0, (dlq_slide){config->stride_x, config->stride_y, config->padding});
    return run_stages(b, in, NULL);
}

static void *mobilenet_q16(block *b, const void *in, const dl_matrix3dq_mobilenet_config_t *config)
{
    b->stages[EXPAND].exponent = config->dilate_exponent;
    b->stages[DEPTHWISE].exponent = config->depthwise_exponent;
    b->stages[PROJECT].exponent = config->compress_exponent;
    shape_stages(b, DLQ_Q16, dlq_mode_flag(config->mode),
                 (dlq_slide){config->stride_x, config->stride_y, config->padding});
    return run_stages(b, in, NULL);
}

dl_matrix3d_t *
dl_matrix3dff_mobilenet(const dl_matrix3d_t *in, const dl_matrix3d_t *expand,
                        const dl_matrix3d_t *expand_alpha, const dl_matrix3d_t *depthwise,
                        const dl_matrix3d_t *depthwise_alpha, const dl_matrix3d_t *project,
                        const dl_matrix3d_t *project_bias, dl_matrix3d_mobilenet_config_t config)
{
    return mobilenet_real(&(block)MOBILENET(0), in, &config);
}

dl_matrix3d_t *
dl_matrix3duf_mobilenet(const dl_matrix3du_t *in, const dl_matrix3d_t *expand,
                        const dl_matrix3d_t *expand_alpha, const dl_matrix3d_t *depthwise,
                        const dl_matrix3d_t *depthwise_alpha, const dl_matrix3d_t *project,
                        const dl_matrix3d_t *project_bias, dl_matrix3d_mobilenet_config_t config)
{
    return mobilenet_real(&(block)MOBILENET(DLQ_U8_INPUT), in, &config);
}

dl_matrix3dq_t *dl_matrix3dqq_mobilenet(const dl_matrix3dq_t *in, const dl_matrix3dq_t *expand,
                                        const dl_matrix3dq_t *expand_alpha,
                                        const dl_matrix3dq_t *depthwise,
                                        const dl_matrix3dq_t *depthwise_alpha,
                                        const dl_matrix3dq_t *project,
                                        const dl_matrix3dq_t *project_bias,
                                        dl_matrix3dq_mobilenet_config_t config, const char *name)
{
    (void)name;
    return mobilenet_q16(&(block)MOBILENET(0), in, &config);
}

dl_matrix3dq_t *dl_matrix3duq_mobilenet(const dl_matrix3du_t *in, const dl_matrix3dq_t *expand,
                                        const dl_matrix3dq_t *expand_alpha,
                                        const dl_matrix3dq_t *depthwise,
                                        const dl_matrix3dq_t *depthwise_alpha,
                                        const dl_matrix3dq_t *project,
                                        const dl_matrix3dq_t *project_bias,
                                        dl_matrix3dq_mobilenet_config_t config, const char *name)
{
    (void)name;
    return mobilenet_q16(&(block)MOBILENET(DLQ_U8_INPUT), in, &config);
}

#define FILTERS(...)                                                                               \
    .filters = {__VA_ARGS__},                                                                      \
    .extra_filters = sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *) - 1

#define NORMALIZED_BLOCK(expands, projects)                                                        \
    {{{expands}, {FILTERS(depthwise)}, {projects}},                                                \
     {expand_scale, depthwise_scale, project_scale},                                               \
     {expand_offset, depthwise_offset, project_offset},                                            \
     true}

dl_matrix3d_t *
dl_matrix3d_mobilefaceblock(dl_matrix3d_t *in, const dl_matrix3d_t *expand,
                            const dl_matrix3d_t *expand_scale, const dl_matrix3d_t *expand_offset,
                            const dl_matrix3d_t *depthwise, const dl_matrix3d_t *depthwise_scale,
                            const dl_matrix3d_t *depthwise_offset, const dl_matrix3d_t *project,
                            const dl_matrix3d_t *project_scale, const dl_matrix3d_t *project_offset,
                            int stride_x, int stride_y, int padding, int mode, int shortcut)
{
    (void)mode;
    block b = NORMALIZED_BLOCK(FILTERS(expand), FILTERS(project));
    return RUN_FACE_BLOCK(b, DLQ_F32, 0);
}

dl_matrix3d_t *dl_matrix3d_mobilefaceblock_split(
    dl_matrix3d_t *in, const dl_matrix3d_t *expand1, const dl_matrix3d_t *expand2,
    const dl_matrix3d_t *expand_scale, const dl_matrix3d_t *expand_offset,
    const dl_matrix3d_t *depthwise, const dl_matrix3d_t *depthwise_scale,
    const dl_matrix3d_t *depthwise_offset, const dl_matrix3d_t *project1,
    const dl_matrix3d_t *project2, const dl_matrix3d_t *project_scale,
    const dl_matrix3d_t *project_offset, int stride_x, int stride_y, int padding, int mode,
    int shortcut)
{
    (void)mode;
    block b = NORMALIZED_BLOCK(FILTERS(expand1, expand2), FILTERS(project1, project2));
    return RUN_FACE_BLOCK(b, DLQ_F32, 0);
}

#define BIASED_BLOCK(expands, projects, first_alpha, second_alpha)                                 \
    {                                                                                              \
        .stages = {                                                                                \
            {expands, .bias = expand_bias, .alpha = first_alpha, .exponent = expand_exponent},     \
            {FILTERS(depthwise), .bias = depthwise_bias, .alpha = second_alpha,                    \
             .exponent = depthwise_exponent},                                                      \
            {projects, .bias = project_bias, .exponent = project_exponent}}                        \
    }

dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *depthwise, const dl_matrix3dq_t *depthwise_bias,
    const dl_matrix3dq_t *project, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut)
{
    block b = BIASED_BLOCK(FILTERS(expand), FILTERS(project), NULL, NULL);
    return RUN_FACE_BLOCK(b, DLQ_Q16, DLQ_WITH_BIAS | dlq_mode_flag(mode));
}

dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_split(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand1, const dl_matrix3dq_t *expand2,
    const dl_matrix3dq_t *expand_bias, const dl_matrix3dq_t *depthwise,
    const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *project1,
    const dl_matrix3dq_t *project2, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut)
{
    block b = BIASED_BLOCK(FILTERS(expand1, expand2), FILTERS(project1, project2), NULL, NULL);
    return RUN_FACE_BLOCK(b, DLQ_Q16, DLQ_WITH_BIAS | dlq_mode_flag(mode));
}

dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_prelu(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *expand_alpha, const dl_matrix3dq_t *depthwise,
    const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *depthwise_alpha,
    const dl_matrix3dq_t *project, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut)
{
    block b = BIASED_BLOCK(FILTERS(expand), FILTERS(project), expand_alpha, depthwise_alpha);
    return RUN_FACE_BLOCK(b, DLQ_Q16, DLQ_WITH_BIAS | dlq_mode_flag(mode));
}

dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_prelu_split_1_2(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *expand_alpha, const dl_matrix3dq_t *depthwise,
    const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *depthwise_alpha,
    const dl_matrix3dq_t *project1, const dl_matrix3dq_t *project2,
    const dl_matrix3dq_t *project_bias, int expand_exponent, int depthwise_exponent,
    int project_exponent, int stride_x, int stride_y, dl_padding_type padding, dl_conv_mode mode,
    int shortcut)
{
    block b =
        BIASED_BLOCK(FILTERS(expand), FILTERS(project1, project2), expand_alpha, depthwise_alpha);
    return RUN_FACE_BLOCK(b, DLQ_Q16, DLQ_WITH_BIAS | dlq_mode_flag(mode));
}

dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_prelu_split_2_2(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand1, const dl_matrix3dq_t *expand2,
    const dl_matrix3dq_t *expand_bias, const dl_matrix3dq_t *expand_alpha,
    const dl_matrix3dq_t *depthwise, const dl_matrix3dq_t *depthwise_bias,
    const dl_matrix3dq_t *depthwise_alpha, const dl_matrix3dq_t *project1,
    const dl_matrix3dq_t *project2, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut)
{
    block b = BIASED_BLOCK(FILTERS(expand1, expand2), FILTERS(project1, project2), expand_alpha,
                           depthwise_alpha);
    return RUN_FACE_BLOCK(b, DLQ_Q16, DLQ_WITH_BIAS | dlq_mode_flag(mode));
}

dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_prelu_split_4_4(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand1, const dl_matrix3dq_t *expand2,
    const dl_matrix3dq_t *expand3, const dl_matrix3dq_t *expand4, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *expand_alpha, const dl_matrix3dq_t *depthwise,
    const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *depthwise_alpha,
    const dl_matrix3dq_t *project1, const dl_matrix3dq_t *project2, const dl_matrix3dq_t *project3,
    const dl_matrix3dq_t *project4, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut)
{
    block b = BIASED_BLOCK(FILTERS(expand1, expand2, expand3, expand4),
                           FILTERS(project1, project2, project3, project4), expand_alpha,
                           depthwise_alpha);
    return RUN_FACE_BLOCK(b, DLQ_Q16, DLQ_WITH_BIAS | dlq_mode_flag(mode));
}
