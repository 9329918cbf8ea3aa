#include "camera_board.h"

#include <stdlib.h>

#include "esp_camera.h"
#include "img_converters.h"

enum { DECODED_BYTES = 2 * 160 * 120 };
static camera_fb_t *picture;
static uint8_t *decoded;

/* clang-format off */
static const camera_config_t camera = {
#if defined(CAMERA_XIAO_ESP32S3)
    .pin_pwdn = -1, .pin_xclk = 10, .pin_sccb_sda = 40, .pin_sccb_scl = 39,
    .pin_d7 = 48, .pin_d6 = 11, .pin_d5 = 12, .pin_d4 = 14,
    .pin_d3 = 16, .pin_d2 = 18, .pin_d1 = 17, .pin_d0 = 15,
    .pin_vsync = 38, .pin_href = 47, .pin_pclk = 13,
#elif defined(CAMERA_ESP32S3_EYE)
    .pin_pwdn = -1, .pin_xclk = 15, .pin_sccb_sda = 4, .pin_sccb_scl = 5,
    .pin_d7 = 16, .pin_d6 = 17, .pin_d5 = 18, .pin_d4 = 12,
    .pin_d3 = 10, .pin_d2 = 8, .pin_d1 = 9, .pin_d0 = 11,
    .pin_vsync = 6, .pin_href = 7, .pin_pclk = 13,
#else /* AI-Thinker ESP32-CAM */
    .pin_pwdn = 32, .pin_xclk = 0, .pin_sccb_sda = 26, .pin_sccb_scl = 27,
    .pin_d7 = 35, .pin_d6 = 34, .pin_d5 = 39, .pin_d4 = 36,
    .pin_d3 = 21, .pin_d2 = 19, .pin_d1 = 18, .pin_d0 = 5,
    .pin_vsync = 25, .pin_href = 23, .pin_pclk = 22,
#endif
    .pin_reset = -1,
    .xclk_freq_hz = 20000000,
    .ledc_timer = LEDC_TIMER_0,
    .ledc_channel = LEDC_CHANNEL_0,
    .pixel_format = CAMERA_JPEG ? PIXFORMAT_JPEG : PIXFORMAT_RGB565,
    .frame_size = CAMERA_JPEG ? FRAMESIZE_VGA : FRAMESIZE_QQVGA,
    .jpeg_quality = 12,
    .fb_count = 1,
    .fb_location = CAMERA_FB_IN_PSRAM,
    .grab_mode = CAMERA_GRAB_WHEN_EMPTY,
};
/* clang-format on */

int camera_start(void)
{
    if (CAMERA_JPEG && !(decoded = malloc(DECODED_BYTES))) return 0; /* this large, it is PSRAM */
    if (esp_camera_init(&camera) != ESP_OK) return 0;
    sensor_t *sensor = esp_camera_sensor_get();
    if ((sensor->id.PID == OV3660_PID) != CAMERA_UPSIDE_DOWN) sensor->set_vflip(sensor, 1);
    if (CAMERA_MIRRORED) sensor->set_hmirror(sensor, 1);
    return 1;
}

/* The driver's jpg2rgb565 calls this too, but trusts a damaged JPEG to fit the buffer. */
static const char *decode(dlq_frame *frame)
{
    esp_jpeg_image_cfg_t job = {
        .indata = picture->buf,
        .indata_size = (uint32_t)picture->len,
        .outbuf = decoded,
        .outbuf_size = DECODED_BYTES,
        .out_format = JPEG_IMAGE_FORMAT_RGB565,
        .out_scale = JPEG_IMAGE_SCALE_1_4,
        .flags.swap_color_bytes = 1, /* high byte first, as in raw frames */
    };
    esp_jpeg_image_output_t size;
    if (esp_jpeg_decode(&job, &size) != ESP_OK) return "the camera sent a damaged JPEG";
    *frame = dlq_frame_of(decoded, DECODED_BYTES, size.width, size.height, DLQ_RGB565);
    return NULL;
}

const char *camera_take(dlq_frame *frame)
{
    if (!(picture = esp_camera_fb_get())) return "the camera sent no frame";
    if (CAMERA_JPEG) return decode(frame);
    *frame = dlq_frame_of(picture->buf, picture->len, (int32_t)picture->width,
                          (int32_t)picture->height, DLQ_RGB565);
    return NULL;
}

void camera_give_back(void)
{
    if (picture) esp_camera_fb_return(picture);
}
