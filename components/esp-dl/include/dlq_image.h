/* Camera frames to model input. dlq/core/image.py holds the definition. */
#ifndef DLQ_IMAGE_H
#define DLQ_IMAGE_H

#include "dlq_q16.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { DLQ_COLOR_RGB, DLQ_COLOR_BGR, DLQ_COLOR_GRAY } dlq_color;

typedef enum {
    DLQ_FIT_STRETCH,
    DLQ_FIT_CROP,     /* keeps the centre */
    DLQ_FIT_PAD,      /* adds a margin on the right or below */
    DLQ_FIT_LETTERBOX /* adds it on both sides */
} dlq_fit;

/* The part of a frame that is used, and the place it takes in the model's input.
 * A model's x is source.x + (x - left) * source.width / width in the frame, and likewise y. */
typedef struct {
    dlq_rect source;
    int32_t width, height, left, top;
} dlq_placement;

dlq_status dlq_check_frame(const dlq_frame *frame);

/* `frame` has passed dlq_check_frame. */
dlq_placement dlq_place(const dlq_frame *frame, dlq_fit fit, int32_t width, int32_t height);

/* Writes `count` pixels from (x, y) as RGB888. */
void dlq_decode_pixels(const dlq_frame *frame, int32_t y, int32_t x, int32_t count, uint8_t *rgb);

#define DLQ_BATCH_BYTES 5184

/* Reads the job's frame, or floats when it has none. With that much scratch, it resizes on the
 * vector unit. */
typedef struct {
    dlq_quantize_params floats;
    int32_t width, height;
    dlq_color color;
    dlq_fit fit;
    DLQ_OFFSET(int16_t) levels; /* the input value of each of 256 levels, for a channel */
    int32_t levels_step;        /* from one channel's levels to the next: 256, or 0 if they agree */
    DLQ_OFFSET(int32_t) wide_levels; /* the same in words, for a chip that gathers those */
    int32_t has_scratch;
    int32_t fill; /* the grey level of the margins */
} dlq_read_image_params;
dlq_kernel dlq_read_image;

#ifdef __cplusplus
}
#endif
#endif
