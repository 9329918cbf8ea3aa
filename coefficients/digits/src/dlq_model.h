/* The tables that describe a generated model, and the contract between them and the kernels. */
#ifndef DLQ_MODEL_H
#define DLQ_MODEL_H

#include "dlq.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Rises when a table or a kernel's parameters change. It is part of dlq_run's link name, so a
 * model cannot link against a component that would misread it. */
#define DLQ_ABI 3
#define dlq_run dlq_run_abi3

#if defined(__GNUC__)
#define DLQ_WORD_ALIGNED __attribute__((aligned(4)))
#define DLQ_VECTOR_ALIGNED __attribute__((aligned(16)))
#define DLQ_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define DLQ_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#else
#define DLQ_WORD_ALIGNED
#define DLQ_VECTOR_ALIGNED
#define DLQ_LIKELY(condition) (condition)
#define DLQ_UNLIKELY(condition) (condition)
#endif

/* For code that runs seldom, or only steers: the compiler makes it small. */
#if defined(__GNUC__)
#define DLQ_SMALL __attribute__((cold))
#else
#define DLQ_SMALL
#endif

/* Puts a function in IRAM, where it does not compete with weights for the flash cache. Each has
 * a section of its own, so that the linker drops those that a model does not use. */
#if defined(__XTENSA__) || (defined(ESP_PLATFORM) && defined(__riscv))
#define DLQ_HOT(name) __attribute__((section(".iram1." #name), noinline)) name
/* Keeps constants in internal RAM. */
#define DLQ_IN_RAM __attribute__((section(".dram1.dlq")))
#else
#define DLQ_HOT(name) name
#define DLQ_IN_RAM
#endif

/* A whole tensor, or a ring that holds its latest `count` rows. */
typedef struct dlq_rows {
    uint8_t *data;
    uint32_t row_bytes, count;
} dlq_rows;

static inline void *dlq_row(const dlq_rows *rows, int32_t y)
{
    uint32_t slot = (uint32_t)y;
    if (DLQ_UNLIKELY(slot >= rows->count)) slot %= rows->count;
    return rows->data + (size_t)slot * rows->row_bytes;
}

typedef struct {
    int32_t begin, end;
} dlq_range;

#define DLQ_MAX_INPUTS 4

/* The ends of int16 at which an output value counts as cut off. */
typedef enum { DLQ_WATCH_LOW = 1, DLQ_WATCH_HIGH = 2 } dlq_watch;

/* A box of output for one kernel call: rows, columns and channels, none of them empty. */
typedef struct {
    dlq_range y, x, c;
    dlq_rows out;
    void *scratch;
    const dlq_frame *frame; /* set when the model's image input comes as pixels */
    dlq_rows in[DLQ_MAX_INPUTS];
    int32_t watch; /* dlq_watch bits, for a kernel that returns DLQ_ERROR_SATURATED itself */
    const struct dlq_shifts *shifts; /* only for the kernels of dlq_shifted.h */
} dlq_job;

/* Kernels trust their parameters, write only their box and scratch, and keep no state. */
typedef dlq_status dlq_kernel(const void *params, const dlq_job *job);

/* A sliding window over an NHWC input. */
typedef struct {
    int32_t height, width, channels;
    int32_t out_width, out_channels;
    int32_t kernel_y, kernel_x, stride_y, stride_x, dilation_y, dilation_x, pad_y, pad_x;
} dlq_window;

/* Position i is table[i], or start + i * step without a table. Negative means padding. */
typedef struct {
    const int32_t *table;
    int32_t start, step;
} dlq_axis;

static inline int32_t dlq_axis_at(const dlq_axis *axis, int32_t i)
{
    return axis->table ? axis->table[i] : axis->start + i * axis->step;
}

/* Pairs element (y, x, c) of a packed tensor with element x + c of row y in another. */
typedef struct {
    dlq_axis y, x, c;
    int32_t channels;
} dlq_map;

/* False for NaN. It compares bits, so that -ffast-math cannot remove the test. */
static inline int dlq_is_within(float value, float limit)
{
    union {
        float value;
        uint32_t bits;
    } given = {value}, largest = {limit};
    return (given.bits & 0x7fffffffu) <= largest.bits;
}

/* 2^exponent, for -126 to 127. */
static inline float dlq_power_of_two(int32_t exponent)
{
    union {
        uint32_t bits;
        float value;
    } power = {(uint32_t)(exponent + 127) << 23};
    return power.value;
}

/* An offset and a scale for one input feature or output column. The scale is a power of two, so a
 * fused multiply-add gives the same bits. */
typedef struct {
    float offset, scale;
} dlq_offset_scale;

/* Element i of a packed tensor, whose rows have `row_size` elements, uses lines[i % count]. */
typedef struct {
    const dlq_offset_scale *lines;
    int32_t count, row_size;
} dlq_centring;

static inline const dlq_offset_scale *dlq_column_at(const dlq_centring *columns, int32_t y,
                                                    int32_t i)
{
    int32_t at = y * columns->row_size + i;
    return columns->lines + (at < columns->count ? at : at % columns->count);
}

static inline const dlq_offset_scale *dlq_next_column(const dlq_centring *columns,
                                                      const dlq_offset_scale *line)
{
    return ++line == columns->lines + columns->count ? columns->lines : line;
}

/* Elements between neighbours of a broadcast operand: 0 where it repeats. */
typedef struct {
    int32_t y, x, c;
} dlq_steps;

typedef enum { DLQ_ADD, DLQ_SUB, DLQ_MUL, DLQ_DIV, DLQ_POW, DLQ_PRELU, DLQ_GATE } dlq_binary_kind;
typedef enum { DLQ_SUM, DLQ_MAX, DLQ_ARGMAX_FIRST, DLQ_ARGMAX_LAST } dlq_reduce_kind;

typedef enum { DLQ_IN_ARENA, DLQ_IN_INPUT, DLQ_IN_OUTPUT, DLQ_IN_FLASH, DLQ_IN_STATE } dlq_home;

typedef struct {
    uintptr_t offset; /* in an arena of one piece, or in the state; or the address of a constant */
    uint32_t block_offset; /* in its block of an arena in several */
    uint32_t row_bytes, row_count;
    uint8_t home, block; /* a dlq_home, and which block of the arena */
    uint16_t index;      /* which input or output; or else the layer that writes it, if any does */
} dlq_operand;

#define DLQ_NO_LAYER UINT16_MAX

/* clang-format off */
#define DLQ_ARENA(layer, offset, block, block_offset, row_bytes, rows) \
    {offset, block_offset, row_bytes, rows, DLQ_IN_ARENA, block, layer}
#define DLQ_INPUT(index, row_bytes, rows) {0, 0, row_bytes, rows, DLQ_IN_INPUT, 0, index}
#define DLQ_OUTPUT(index, row_bytes, rows) {0, 0, row_bytes, rows, DLQ_IN_OUTPUT, 0, index}
#define DLQ_CONSTANT(data, row_bytes, rows) \
    {(uintptr_t)(data), 0, row_bytes, rows, DLQ_IN_FLASH, 0, DLQ_NO_LAYER}
#define DLQ_STATE(layer, offset, row_bytes, rows) \
    {offset, 0, row_bytes, rows, DLQ_IN_STATE, 0, layer}
/* clang-format on */

/* A model's state is a dlq_state_header, and then rings. A ring is this and its slots. Each call
 * writes the newest slot, and only a call that ends with outputs moves on to the next. */
typedef struct {
    int32_t newest;
} dlq_ring;

/* Each slot's values are worth 2^offset times as much. Those bytes lie before the ring. */
static inline int8_t *dlq_slot_offset(const dlq_ring *ring, int32_t slot)
{
    return (int8_t *)(uintptr_t)ring - 1 - slot;
}

#define DLQ_FOR_EVER UINT32_MAX

typedef struct {
    uint32_t owner;
    uint32_t wrong_steps; /* until a value that was cut off has left the rings, or DLQ_FOR_EVER */
    uint16_t saturated_layer, has_offsets;
} dlq_state_header;

typedef struct {
    uint32_t offset;
    int32_t slots;
} dlq_ring_place;

/* In one inference, each tensor's exponent has an offset, which is 0 for usual inputs.
 * dlq/core/offsets.py has the rules. This is how a layer's offset follows those of its inputs. */
typedef enum {
    DLQ_GROWS_NOT,
    DLQ_GROWS_AS_ROOT,
    DLQ_GROWS_AS_MEAN,
    DLQ_GROWS_ALIKE,
    DLQ_GROWS_AS_PRODUCT,
    DLQ_GROWS_AS_COPY
} dlq_growth;

/* The offset that a layer's first input needs, where that comes from outside the arena. */
typedef int32_t dlq_measure(const void *params, const dlq_rows *input);

typedef struct {
    dlq_kernel *shifted;  /* runs where an offset is not 0; NULL if the usual kernel serves */
    dlq_measure *measure; /* or NULL */
    int32_t low, high;    /* the layer's clamp, in steps of its output */
    int8_t least, most;
    int8_t low_until, high_until; /* each end of int16 is watched at offsets below this */
    uint8_t growth;
} dlq_leeway;

/* A plain layer is one tile, with one input and no scratch, in the arena or in port 0. */
enum { DLQ_PLAIN = 1, DLQ_ONE_TILE = 2 };

typedef struct dlq_layer {
    dlq_kernel *kernel;
    const void *params;
    const dlq_leeway *leeway;
    const dlq_operand *operands; /* the inputs, the output, then scratch with a row per core */
    const char *name;            /* where it can saturate */
    uint8_t input_count, has_scratch;
    uint8_t kernel_watch, runtime_watch; /* dlq_watch bits, by who looks for them */
    uint8_t shape;                       /* DLQ_ONE_TILE and DLQ_PLAIN */
    uint8_t channel_step;                /* channel ranges begin at multiples of this */
    /* Tiles bound the time between yields, and keep a block of weights in the flash cache. */
    uint16_t tile_rows;
    int32_t tile_columns, tile_channels;
    int32_t columns, channels;
} dlq_layer;

typedef enum { DLQ_ONE_CORE, DLQ_SPLIT_ROWS, DLQ_SPLIT_COLUMNS, DLQ_SPLIT_CHANNELS } dlq_split;

typedef struct {
    uint16_t layer, first_row, row_count, split;
} dlq_step;

/* Values that repeat to fill an input. */
typedef struct {
    const float *values;
    uint32_t count;
} dlq_pattern;

/* A seeded input and what it must give. */
typedef struct {
    const float *input_ranges; /* low and high for each input */
    int32_t watched_layer;     /* an int16 one whose faults the outputs might hide, or -1 */
    uint32_t watched_checksum; /* of the first 64 values in each of its rows */
    uint32_t checksum;         /* of all outputs, where no layer is float */
    const float *samples;      /* otherwise every sample_step-th output, to within `tolerance` */
    uint32_t sample_step;
    float tolerance;
    /* NULL, or one for each input. It replaces the range where features differ in their units. */
    const dlq_pattern *patterns;
    uint32_t
        pixel_mask; /* keeps those bits of each four pixels, so that the noise fits the model */
} dlq_expectation;

struct dlq_memory;

struct dlq_model {
    const char *name;
    uint32_t id; /* the CRC-32 of its model.dlq, which tells versions apart */
    const dlq_layer *layers;
    const dlq_step *steps;
    const uint32_t *block_bytes, *input_sizes, *output_sizes; /* sizes count floats */
    uint32_t layer_count, step_count, block_count, input_count, output_count;
    uint32_t arena_bytes;
    uint32_t alignment;  /* to which dlq_run rounds each block up; the sizes leave room for that */
    int32_t image_input; /* the input that may come as a frame, or -1 */
    int32_t image_width, image_height, image_channels;
    dlq_expectation self_test;
    const dlq_ring_place *rings;
    uint32_t ring_count, state_bytes;
    /* dlq_run_with_state, which a model without rings thus does not link. */
    dlq_status (*with_state)(const dlq_model *, dlq_context *, struct dlq_memory *,
                             const dlq_frame *);
    uint32_t memory_steps; /* for how many steps a value can stay in the state, or DLQ_FOR_EVER */
    /* NULL, or for each input: if no value reaches this magnitude, it gets a finer exponent. */
    const float *quiet_below;
};

/* With a `frame`, the entry of `inputs` for the image is not read. */
dlq_status dlq_run(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                   const float *const *inputs, float *const *outputs);

/* Where an operand lies, or NULL if the context has no arena for the model. */
const void *dlq_in_arena(const dlq_model *model, const dlq_context *context,
                         const dlq_operand *operand);

dlq_status dlq_run_with_state(const dlq_model *model, dlq_context *context, struct dlq_memory *m,
                              const dlq_frame *frame);

/* Each layer's offset in the latest inference, or NULL if all were 0. */
const int8_t *dlq_offsets(const dlq_model *model, const dlq_context *context);

/* RGB888 or grey pixels of the size of the model's image input. */
dlq_frame dlq_own_frame(const dlq_model *model, const void *pixels);

/* The self-test in separate buffers. The image input takes a byte for each element, rounded up to
 * whole words. The context's `observe` is not called, and its state ends up reset. */
dlq_status dlq_self_test_in(const dlq_model *model, const dlq_context *context,
                            float *const *inputs, float *const *outputs);

/* On one core, and again cut as for two. `inputs` and `outputs` are room for a pointer to each. */
dlq_status dlq_self_test(const dlq_model *model, void *memory, size_t bytes, float **inputs,
                         float **outputs);

#ifdef __cplusplus
}
#endif
#endif
