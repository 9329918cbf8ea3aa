/* esp_jpeg, the decoder of the camera's driver, over libjpeg. Only RGB888 is served. */
#pragma once

#include <csetjmp>
#include <cstdint>
#include <cstdio>

#include <jpeglib.h>

enum { ESP_OK, ESP_FAIL = -1 };
enum esp_jpeg_image_format_t { JPEG_IMAGE_FORMAT_RGB888 };
enum esp_jpeg_image_scale_t {
    JPEG_IMAGE_SCALE_0,
    JPEG_IMAGE_SCALE_1_2,
    JPEG_IMAGE_SCALE_1_4,
    JPEG_IMAGE_SCALE_1_8
};

struct esp_jpeg_image_cfg_t {
    uint8_t *indata;
    uint32_t indata_size;
    uint8_t *outbuf;
    uint32_t outbuf_size;
    esp_jpeg_image_format_t out_format;
    esp_jpeg_image_scale_t out_scale;
};

struct esp_jpeg_image_output_t {
    uint16_t width, height;
};

inline int esp_jpeg_decode(esp_jpeg_image_cfg_t *asked, esp_jpeg_image_output_t *decoded)
{
    jpeg_decompress_struct jpeg;
    jpeg_error_mgr errors;
    jmp_buf failure;
    jpeg.err = jpeg_std_error(&errors), jpeg.client_data = &failure;
    errors.error_exit = [](j_common_ptr self) { longjmp(*(jmp_buf *)self->client_data, 1); };
    jpeg_create_decompress(&jpeg);
    if (setjmp(failure)) return jpeg_destroy_decompress(&jpeg), ESP_FAIL;
    jpeg_mem_src(&jpeg, asked->indata, asked->indata_size);
    jpeg_read_header(&jpeg, TRUE);
    jpeg.out_color_space = JCS_RGB, jpeg.scale_num = 1, jpeg.scale_denom = 1 << asked->out_scale;
    jpeg_start_decompress(&jpeg);
    if (3 * jpeg.output_width * jpeg.output_height > asked->outbuf_size) longjmp(failure, 1);
    decoded->width = jpeg.output_width, decoded->height = jpeg.output_height;
    while (jpeg.output_scanline < jpeg.output_height) {
        uint8_t *row = asked->outbuf + 3 * jpeg.output_width * jpeg.output_scanline;
        jpeg_read_scanlines(&jpeg, &row, 1);
    }
    jpeg_destroy_decompress(&jpeg);
    return errors.num_warnings ? ESP_FAIL : ESP_OK;
}
