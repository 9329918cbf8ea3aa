/* A board's camera. It delivers the files frame0, frame1 and so on, and the last one
 * again while there is a file `repeat`. Then the program ends. An empty file is a timeout, and
 * without frame0 there is no camera. On the emulator, the meter runs while the app holds a frame.
 * With a file `ov3660` it is that sensor, whose picture is upside down until it is flipped.
 * As JPEG it delivers 640x480, but only its own decoder understands that: the bytes are the file's
 * pixels, inverted. On the host, a file `slow` makes each frame take 5 s.
 */
#include <string.h>

#include "img_converters.h"

#ifdef __XTENSA__
#include "meter.h"
#else
#define METER_START()
#define METER_STOP()
#include <unistd.h>
#endif

enum { WIDTH = 160, HEIGHT = 120 };
static uint8_t pixels[2 * WIDTH * HEIGHT];
static camera_fb_t frame = {pixels, 0, WIDTH, HEIGHT, PIXFORMAT_RGB565};
static int is_started, is_lent, is_jpeg, is_upside_down, next;

static int exists(const char *name)
{
    FILE *file = fopen(name, "rb");
    return file && !fclose(file);
}

static int set_vflip(sensor_t *sensor, int enable)
{
    is_upside_down = (sensor->id.PID == OV3660_PID) != enable;
    return 0;
}

sensor_t *esp_camera_sensor_get(void)
{
    static sensor_t sensor = {.set_vflip = set_vflip};
    sensor.id.PID = exists("ov3660") ? OV3660_PID : OV2640_PID;
    return is_started ? &sensor : NULL;
}

static void flip_rows(void)
{
    for (int y = 0; y < HEIGHT / 2; y++) {
        uint8_t row[2 * WIDTH], *top = pixels + y * sizeof row;
        uint8_t *bottom = pixels + (HEIGHT - 1 - y) * sizeof row;
        memcpy(row, top, sizeof row), memcpy(top, bottom, sizeof row);
        memcpy(bottom, row, sizeof row);
    }
}

esp_err_t esp_camera_init(const camera_config_t *config)
{
#if defined(ARDUINO_XIAO_ESP32S3)
    const int pins[] = {-1, -1, 10, 40, 39, 48, 11, 12, 14, 16, 18, 17, 15, 38, 47, 13};
#elif defined(ARDUINO_ESP32S3_DEV)
    const int pins[] = {-1, -1, 15, 4, 5, 16, 17, 18, 12, 10, 8, 9, 11, 6, 7, 13};
#else
    const int pins[] = {32, -1, 0, 26, 27, 35, 34, 39, 36, 21, 19, 18, 5, 25, 23, 22};
#endif
    is_jpeg = config->pixel_format == PIXFORMAT_JPEG;
    is_upside_down = exists("ov3660");
    is_started = exists("frame0") && !memcmp(config, pins, sizeof pins) &&
                 config->xclk_freq_hz > 0 && config->pixel_format != PIXFORMAT_UNSET &&
                 config->frame_size == (is_jpeg ? FRAMESIZE_VGA : FRAMESIZE_QQVGA) &&
                 config->fb_count == 1;
    if (is_jpeg) frame.width = 4 * WIDTH, frame.height = 4 * HEIGHT;
    return is_started ? ESP_OK : ESP_FAIL;
}

camera_fb_t *esp_camera_fb_get(void)
{
    char name[24];
    if (!is_started || is_lent) abort();
#ifndef __XTENSA__
    if (exists("slow")) sleep(5);
#endif
    snprintf(name, sizeof name, "frame%d", next);
    if (exists(name))
        next++;
    else if (exists("repeat"))
        snprintf(name, sizeof name, "frame%d", next - 1);
    else
        exit(0);

    FILE *file = fopen(name, "rb");
    frame.len = fread(pixels, 1, sizeof pixels, file);
    fclose(file);
    if (!frame.len) return NULL;
    if (is_upside_down) flip_rows();
    for (size_t i = 0; is_jpeg && i < frame.len; i++) pixels[i] ^= 0xff;
    is_lent = 1;
    METER_START();
    return &frame;
}

void esp_camera_fb_return(camera_fb_t *returned)
{
    METER_STOP();
    if (returned != &frame || !is_lent) abort();
    is_lent = 0;
    memset(pixels, 0x55, sizeof pixels); /* the driver refills it at once */
}

esp_err_t esp_jpeg_decode(esp_jpeg_image_cfg_t *job, esp_jpeg_image_output_t *decoded)
{
    if (!is_jpeg || job->indata_size != sizeof pixels || job->outbuf_size < sizeof pixels ||
        job->out_scale != JPEG_IMAGE_SCALE_1_4 || job->out_format != JPEG_IMAGE_FORMAT_RGB565)
        return ESP_FAIL;
    for (size_t i = 0; i < sizeof pixels; i++)
        job->outbuf[i] = job->indata[i ^ !job->flags.swap_color_bytes] ^ 0xff;
    *decoded = (esp_jpeg_image_output_t){WIDTH, HEIGHT};
    return ESP_OK;
}
