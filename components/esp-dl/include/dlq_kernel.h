/* The contract between a model's layers and the kernels that run them. */
#ifndef DLQ_KERNEL_H
#define DLQ_KERNEL_H

#include "dlq.h"

#ifdef __cplusplus
extern "C" {
#endif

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

/* A function of its own in flash. That suits one that reads no weights, which would push it out of
 * the cache. */
#if defined(__GNUC__)
#define DLQ_APART(name) __attribute__((noinline)) name
#else
#define DLQ_APART(name) name
#endif

/* Puts a function in IRAM, where it does not compete with weights for the flash cache. Each has
 * a section of its own, so that the linker drops those that a model does not use. */
#if defined(__XTENSA__) || (defined(__riscv) && (defined(ESP_PLATFORM) || defined(DLQ_EMULATED)))
#define DLQ_HOT(name) __attribute__((section(".iram1." #name), noinline)) name
/* Keeps constants in internal RAM. */
#define DLQ_IN_RAM __attribute__((section(".dram1.dlq")))
#else
#define DLQ_HOT(name) name
#define DLQ_IN_RAM
#endif

/* A model holds no address, so that its bytes can lie anywhere. In place of a pointer to constants
 * it has their distance in bytes from a base: for a kernel, from its layer's parameters. In place
 * of a pointer to a function it has that function's number among its imports. 0 is none. */
#define DLQ_OFFSET(type) int32_t
#define DLQ_IMPORT(type) uint8_t
#define DLQ_AT(type, base, offset)                                                                 \
    ((const type *)(const void *)((const uint8_t *)(base) + (offset)))
#define DLQ_TABLE(type, job, offset) DLQ_AT(type, (job)->constants, offset)
#define DLQ_FUNCTION(type, job, import) ((type *)(job)->functions[import])

/* Any function, until it is cast back. */
typedef void dlq_routine(void);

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
    const void *constants; /* the base of the parameters' offsets */
    dlq_routine *const *functions;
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
    int32_t kernel_y, kernel_x, stride_y, stride_x;
    uint16_t dilation_y, dilation_x;
    int32_t pad_y, pad_x;
} dlq_window;

/* Position i is table[i], or start + i * step without a table. Negative means padding. */
typedef struct {
    DLQ_OFFSET(int32_t) table;
    int32_t start, step;
} dlq_axis;

static inline int32_t dlq_axis_at(const void *base, const dlq_axis *axis, int32_t i)
{
    return axis->table ? DLQ_AT(int32_t, base, axis->table)[i] : axis->start + i * axis->step;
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
    DLQ_OFFSET(dlq_offset_scale) lines;
    int32_t count, row_size;
} dlq_centring;

static inline const dlq_offset_scale *dlq_column_at(const void *base, const dlq_centring *columns,
                                                    int32_t y, int32_t i)
{
    int32_t at = y * columns->row_size + i;
    return DLQ_AT(dlq_offset_scale, base, columns->lines) +
           (at < columns->count ? at : at % columns->count);
}

static inline const dlq_offset_scale *dlq_next_column(const void *base, const dlq_centring *columns,
                                                      const dlq_offset_scale *line)
{
    const dlq_offset_scale *lines = DLQ_AT(dlq_offset_scale, base, columns->lines);
    return ++line == lines + columns->count ? lines : line;
}

/* Elements between neighbours of a broadcast operand: 0 where it repeats. */
typedef struct {
    int32_t y, x, c;
} dlq_steps;

typedef enum { DLQ_ADD, DLQ_SUB, DLQ_MUL, DLQ_DIV, DLQ_POW, DLQ_PRELU, DLQ_GATE } dlq_binary_kind;
typedef enum { DLQ_SUM, DLQ_MAX, DLQ_ARGMAX_FIRST, DLQ_ARGMAX_LAST } dlq_reduce_kind;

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

/* The offset that a layer's first input needs, where that comes from outside the arena. */
typedef int32_t dlq_measure(const void *params, const dlq_rows *input);

#ifdef __cplusplus
}
#endif
#endif
