/* What an application needs to run a generated model. The model's own header includes this. */
#ifndef DLQ_H
#define DLQ_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    DLQ_OK = 0,
    DLQ_ERROR_ARGUMENT,    /* a NULL pointer */
    DLQ_ERROR_ARENA,       /* too small, or not aligned to 4 bytes */
    DLQ_ERROR_INPUT_RANGE, /* an input is NaN, infinite, or far past what the model holds */
    DLQ_ERROR_FRAME,       /* not raw pixels of the stated size and format */
    DLQ_ERROR_NO_MEMORY,
    DLQ_ERROR_SELF_TEST, /* this build computes other results than the simulator */
    DLQ_ERROR_SATURATED, /* a value fitted in no pass, now or in the state: the outputs are wrong */
    DLQ_ERROR_STATE,     /* its memory is missing, too small, or was never reset for this model */
    DLQ_ERROR_PSRAM,     /* the arena lies in PSRAM, and this chip can lose writes there */
    DLQ_ERROR_MODEL      /* a model's file is damaged, or does not suit this firmware or call */
} dlq_status;

const char *dlq_status_text(dlq_status status);

/* The kernels that this build has: "pie" (the S3's or the P4's vector unit), "mac16" or "portable".
 */
const char *dlq_kernels(void);

typedef enum {
    DLQ_RGB565,    /* high byte first, as esp32-camera delivers it */
    DLQ_RGB565_LE, /* low byte first, as in a uint16_t array */
    DLQ_RGB888,
    DLQ_BGR888, /* what esp32-camera's fmt2rgb888 writes */
    DLQ_YUV422, /* Y0 U Y1 V, BT.601 with Y in 16..235; the width is even */
    DLQ_GRAY
} dlq_pixel_format;

typedef struct {
    int32_t x, y, width, height;
} dlq_rect;

#define DLQ_MAX_FRAME_SIDE 4096

/* Raw pixels with no gap between rows. */
typedef struct {
    const uint8_t *pixels;
    size_t bytes;
    int32_t width, height;
    dlq_pixel_format format;
    dlq_rect crop; /* the part to use; all zero for the whole frame */
} dlq_frame;

dlq_frame dlq_frame_of(const void *pixels, size_t bytes, int32_t width, int32_t height,
                       dlq_pixel_format format);

/* A second core. `start` begins work(argument) there, and `wait` returns once it is done. */
typedef struct dlq_helper {
    void (*start)(struct dlq_helper *self, void (*work)(void *), void *argument);
    void (*wait)(struct dlq_helper *self);
} dlq_helper;

/* Starts a task on the other core, or a thread on a host. NULL means one core, and is safe to
 * use. A helper serves one inference at a time. */
dlq_helper *dlq_helper_create(void);
void dlq_helper_destroy(dlq_helper *helper);

/* Rows that a layer has just finished: none, if it writes into the pixels of a Concat's rows. */
typedef struct {
    int32_t layer, first_row, row_count;
    const struct dlq_rows *output;
} dlq_progress;

#define DLQ_MAX_BLOCKS 8
#define DLQ_MOST_PASSES 8

/* The memory and hooks of one inference at a time. Make it with dlq_arena or dlq_arena_alloc. */
typedef struct {
    void *blocks[DLQ_MAX_BLOCKS];
    size_t block_bytes[DLQ_MAX_BLOCKS];
    int32_t block_count;
    dlq_helper *helper;        /* optional */
    void (*yield)(void *user); /* optional: runs on the calling core, between tiles of work */
    void (*observe)(void *user, const dlq_progress *progress); /* optional */
    void *user;
    /* Set by each inference: the first layer that saturated, or -1 and NULL. */
    int32_t saturated_layer;
    const char *saturated_layer_name; /* its last 40 characters */
    /* When a value does not fit int16, the model runs again with more room for it. */
    int32_t most_passes; /* optional: 0 means DLQ_MOST_PASSES */
    int32_t passes;      /* set by each inference */
    int32_t is_shifted;  /* set by each inference: whether it moved any range, which is slower */
    /* For a model that keeps state: one stream's memory, aligned to 4 bytes. All zero is a reset.
     */
    void *state;
    size_t state_bytes;
    void *allocated_state; /* what dlq_arena_free frees */
    void *copy;            /* of the constants, where dlq_arena_alloc made one */
} dlq_context;

typedef struct dlq_model dlq_model;

/* Wraps the caller's memory, aligned to 4 bytes. Its contents do not matter. */
dlq_context dlq_arena(void *memory, size_t bytes);

/* Allocates the model's arena: in one piece of internal RAM, else in several blocks. Those that
 * were planned for PSRAM go there, and so do others that do not fit. A large model that was
 * quantized for fast PSRAM also gets a copy of its constants there, if there is room. The state of
 * a model that keeps one is allocated and reset. On failure nothing stays allocated. */
dlq_status dlq_arena_alloc(dlq_context *context, const dlq_model *model);
void dlq_arena_free(dlq_context *context);

/* DLQ_ERROR_PSRAM if this chip can lose writes to the context's memory. Each inference asks too. */
dlq_status dlq_check_memory(const dlq_context *context);

/* Makes a model forget every earlier call. It does nothing for one that keeps no state. */
dlq_status dlq_reset(const dlq_model *model, dlq_context *context);

#ifdef __cplusplus
}
#endif
#endif
