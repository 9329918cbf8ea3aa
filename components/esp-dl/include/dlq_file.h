/* The layout of a model: of NAME.bin, and of the same bytes where they are compiled in. dlq's
 * Python reads these structures from here. Offsets count from the dlq_file unless they say
 * otherwise. */
#ifndef DLQ_FILE_H
#define DLQ_FILE_H

#include "dlq_kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DLQ_MAGIC 0x6d716c64 /* "dlqm" */
#define DLQ_FILE_ALIGNMENT 16

/* The CRC-32 of all that a file and the kernels must agree on: DLQ_ABI, the structures and the
 * registry. `python -m tools.update_generated` rewrites it. */
#define DLQ_LAYOUT 0x1cb9dd73

/* Two places in dlq_registry.h, counted from 1. The second serves where the first is not built. */
typedef struct {
    uint16_t function, twin;
} dlq_import;

typedef enum { DLQ_IN_ARENA, DLQ_IN_INPUT, DLQ_IN_OUTPUT, DLQ_IN_FILE, DLQ_IN_STATE } dlq_home;

typedef struct {
    uint32_t offset;       /* in an arena of one piece, in the state or in the file */
    uint32_t block_offset; /* in its block of an arena in several */
    uint32_t row_bytes, row_count;
    uint8_t home, block; /* a dlq_home, and which block of the arena */
    uint16_t index;      /* which input or output; or else the layer that writes it, if any does */
} dlq_operand;

#define DLQ_NO_LAYER 65535

#define DLQ_FOR_EVER 0xffffffff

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

typedef struct {
    int32_t low, high;              /* the layer's clamp, in steps of its output */
    DLQ_IMPORT(dlq_kernel) shifted; /* runs where an offset is not 0, unless the usual one serves */
    DLQ_IMPORT(dlq_measure) measure; /* or none */
    int8_t least, most;
    int8_t low_until, high_until; /* each end of int16 is watched at offsets below this */
    uint8_t growth;
    uint8_t least_shift; /* as in dlq_shifts */
} dlq_leeway;

/* A plain layer is one tile, with one input and no scratch, in the arena or in port 0. Its
 * constants are not among the fast ones. One that is among others writes its channels into the
 * pixels of a Concat's output. */
enum { DLQ_PLAIN = 1, DLQ_ONE_TILE = 2, DLQ_HAS_SCRATCH = 4, DLQ_FAST = 8, DLQ_AMONG_OTHERS = 16 };

typedef struct {
    DLQ_OFFSET(dlq_leeway) leeway;
    DLQ_OFFSET(dlq_operand) operands; /* the inputs, the output, then scratch with a row per core */
    DLQ_OFFSET(void) params;          /* with DLQ_FAST, from the start of the fast constants */
    DLQ_OFFSET(char) name;            /* "" unless it can saturate */
    DLQ_IMPORT(dlq_kernel) kernel;
    uint8_t input_count;
    uint8_t kernel_watch, runtime_watch; /* dlq_watch bits, by who looks for them */
    uint8_t flags;
    uint8_t channel_step; /* channel ranges begin at multiples of this */
    /* Tiles bound the time between yields, and keep a block of weights in the flash cache. */
    uint16_t tile_rows;
    int32_t tile_columns, tile_channels;
    int32_t columns, channels;
} dlq_layer;

typedef enum { DLQ_ONE_CORE, DLQ_SPLIT_ROWS, DLQ_SPLIT_COLUMNS, DLQ_SPLIT_CHANNELS } dlq_split;

typedef struct {
    uint16_t layer, first_row, row_count, split;
} dlq_step;

/* An input or an output. */
typedef struct {
    uint32_t size;     /* in floats */
    float quiet_below; /* an input whose values all stay below this gets a finer exponent */
    DLQ_OFFSET(char) name;
    DLQ_OFFSET(int32_t) shape;
    int32_t rank;
    /* The self-test fills an input from this range, or else repeats a pattern. */
    float low, high;
    DLQ_OFFSET(float) pattern;
    uint32_t pattern_count;
} dlq_port;

typedef struct {
    DLQ_OFFSET(char) text;
} dlq_text;

/* One of `count` texts at that offset, or "". */
static inline const char *dlq_text_at(const void *base, int32_t texts, int32_t count, int32_t i)
{
    return i >= 0 && i < count ? DLQ_AT(char, base, DLQ_AT(dlq_text, base, texts)[i].text) : "";
}

/* What the self-test's seeded input must give. */
typedef struct {
    uint32_t bytes;            /* of memory that it needs */
    int32_t watched_layer;     /* an int16 one whose faults the outputs might hide, or -1 */
    uint32_t watched_checksum; /* of the first 64 values in each of its rows */
    uint32_t checksum;         /* of all outputs, where no layer is float */
    DLQ_OFFSET(float) samples; /* otherwise every sample_step-th output, to within `tolerance` */
    uint32_t sample_step;
    float tolerance;
    uint32_t
        pixel_mask; /* keeps those bits of each four pixels, so that the noise fits the model */
} dlq_expectation;

/* How readings become the input. Value j of reading i is at i * time_step + j * feature_step. */
typedef struct {
    DLQ_OFFSET(dlq_text) names;
    int32_t feature_count, window, hop, time_step, feature_step;
} dlq_readings;

struct dlq_memory;
typedef dlq_status dlq_with_state(const dlq_model *model, dlq_context *context,
                                  struct dlq_memory *m, const dlq_frame *frame);
dlq_with_state dlq_run_with_state;

typedef struct dlq_file {
    uint32_t magic;
    uint32_t checksum; /* the CRC-32 of all that follows it */
    uint32_t bytes, layout;
    uint32_t id;      /* the CRC-32 of its model.dlq, which tells versions apart */
    uint32_t fast_at; /* the file ends with the fast constants, which are best kept in RAM */
    DLQ_OFFSET(char) name, chip;
    DLQ_OFFSET(dlq_import) imports;
    DLQ_OFFSET(dlq_port) ports; /* the inputs, and then the outputs */
    DLQ_OFFSET(uint32_t) block_bytes;
    DLQ_OFFSET(dlq_ring_place) rings;
    DLQ_OFFSET(dlq_step) steps;
    DLQ_OFFSET(dlq_layer) layers;
    DLQ_OFFSET(dlq_text) labels;
    uint32_t import_count, input_count, output_count, block_count, ring_count, step_count;
    uint32_t layer_count, label_count;
    uint32_t arena_bytes, state_bytes;
    uint32_t alignment; /* to which dlq_run rounds each block up; the sizes leave room for that */
    uint32_t memory_steps; /* for how many steps a value can stay in the state, or DLQ_FOR_EVER */
    DLQ_IMPORT(dlq_with_state) with_state; /* which a model without rings thus does not link */
    uint8_t has_lane_shifts;               /* as for the P4, so the S3's assembly does not serve */
    uint8_t internal_blocks;               /* the arena's first; the others are planned for PSRAM */
    uint8_t is_copied;                     /* its constants are best read from a copy in PSRAM */
    /* Its ends. */
    int32_t image_input; /* the input that may come as a frame, or -1 */
    int32_t image_width, image_height, image_channels;
    DLQ_OFFSET(dlq_sound) sound;
    DLQ_OFFSET(dlq_head) head;
    dlq_readings readings;
    dlq_expectation self_test;
} dlq_file;

#define DLQ_IN(file, type, field) DLQ_AT(type, file, (file)->field)

#ifdef __cplusplus
}
#endif
#endif
