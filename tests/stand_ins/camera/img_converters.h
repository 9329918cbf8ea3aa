/* The part of esp32-camera's converters, and of the esp_jpeg that they bring, that dlq uses. */
#pragma once
#include <stdbool.h>

#include "esp_camera.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    JPEG_IMAGE_SCALE_0,
    JPEG_IMAGE_SCALE_1_2,
    JPEG_IMAGE_SCALE_1_4,
    JPEG_IMAGE_SCALE_1_8
} esp_jpeg_image_scale_t;
typedef enum { JPEG_IMAGE_FORMAT_RGB888, JPEG_IMAGE_FORMAT_RGB565 } esp_jpeg_image_format_t;

typedef struct {
    uint8_t *indata;
    uint32_t indata_size;
    uint8_t *outbuf;
    uint32_t outbuf_size;
    esp_jpeg_image_format_t out_format;
    esp_jpeg_image_scale_t out_scale;
    struct {
        uint8_t swap_color_bytes;
    } flags;
} esp_jpeg_image_cfg_t;

typedef struct {
    uint16_t width, height;
} esp_jpeg_image_output_t;

esp_err_t esp_jpeg_decode(esp_jpeg_image_cfg_t *job, esp_jpeg_image_output_t *decoded);

#define JPG_SCALE_4X JPEG_IMAGE_SCALE_1_4
bool jpg2rgb565(const uint8_t *jpeg, size_t bytes, uint8_t *out, esp_jpeg_image_scale_t scale);

#ifdef __cplusplus
}
#endif
