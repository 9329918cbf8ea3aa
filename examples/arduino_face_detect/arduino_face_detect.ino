// Prints the faces that an AI-Thinker ESP32-CAM sees. `dlq face setup` writes the library.
#include <esp_camera.h>
#include <face_detect.h>

// Set this if faces appear upside down. An OV3660 is turned upright without it.
const bool UPSIDE_DOWN = false;
const int MOST_FACES = 8;
dlq_context context;

void stop(const char *cause)
{
    for (;; delay(1000)) Serial.println(cause);
}

void setup()
{
    Serial.begin(115200);
    dlq_status status = dlq_arena_alloc(&context, &yunet_model);
    if (status != DLQ_OK) stop(dlq_status_text(status));
    context.helper = dlq_helper_create(); // the second core

    camera_config_t camera = {};
    camera.pin_pwdn = 32, camera.pin_reset = -1, camera.pin_xclk = 0;
    camera.pin_sccb_sda = 26, camera.pin_sccb_scl = 27;
    camera.pin_d7 = 35, camera.pin_d6 = 34, camera.pin_d5 = 39, camera.pin_d4 = 36;
    camera.pin_d3 = 21, camera.pin_d2 = 19, camera.pin_d1 = 18, camera.pin_d0 = 5;
    camera.pin_vsync = 25, camera.pin_href = 23, camera.pin_pclk = 22;
    camera.xclk_freq_hz = 20000000;
    camera.pixel_format = PIXFORMAT_RGB565;
    camera.frame_size = FRAMESIZE_QQVGA;
    camera.fb_count = 1;
    if (esp_camera_init(&camera) != ESP_OK) stop("the camera did not start; check its cable");
    sensor_t *sensor = esp_camera_sensor_get();
    if ((sensor->id.PID == OV3660_PID) != UPSIDE_DOWN) sensor->set_vflip(sensor, 1);
}

void loop()
{
    delay(1); // lets the idle tasks feed the watchdog
    camera_fb_t *picture = esp_camera_fb_get();
    if (!picture) {
        Serial.println("the camera sent no frame");
        return;
    }

    face_box faces[MOST_FACES];
    int count;
    dlq_frame frame =
        dlq_frame_of(picture->buf, picture->len, picture->width, picture->height, DLQ_RGB565);
    dlq_status status = yunet_detect(&context, &frame, FACE_MIN_SCORE, faces, MOST_FACES, &count);
    esp_camera_fb_return(picture);

    if (status != DLQ_OK) Serial.println(dlq_status_text(status));
    for (int i = 0; i < count; i++)
        Serial.printf("face %.2f at %.0f,%.0f, size %.0fx%.0f\n", faces[i].score, faces[i].x,
                      faces[i].y, faces[i].width, faces[i].height);
}
