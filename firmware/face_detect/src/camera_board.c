#include "camera_board.h"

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
    .pixel_format = PIXFORMAT_RGB565,
    .frame_size = FRAMESIZE_QQVGA,
    .fb_count = 1,
    .fb_location = CAMERA_FB_IN_PSRAM,
    .grab_mode = CAMERA_GRAB_WHEN_EMPTY,
};
/* clang-format on */

int camera_start(void)
{
    if (esp_camera_init(&camera) != ESP_OK) return 0;
    sensor_t *sensor = esp_camera_sensor_get();
    if ((sensor->id.PID == OV3660_PID) != CAMERA_UPSIDE_DOWN) sensor->set_vflip(sensor, 1);
    if (CAMERA_MIRRORED) sensor->set_hmirror(sensor, 1);
    return 1;
}
