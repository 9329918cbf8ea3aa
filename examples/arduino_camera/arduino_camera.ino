// Prints what any picture model makes of a camera's frames: its boxes, its best class, or its
// first outputs. First write its library:
//   dlq quantize MODEL --name vision --out coefficients/vision
#include <dlq_detect.h>
#include <esp_camera.h>
#include <vision.h>

// Set this if the picture is upside down. An OV3660 is turned upright without it.
const bool UPSIDE_DOWN = false;
const framesize_t FRAME_SIZE = FRAMESIZE_QQVGA; // 160x120; larger ones need PSRAM
const int MOST_BOXES = 8, MOST_VALUES_SHOWN = 8;
dlq_context context;
dlq_facts facts;
float **outputs;

void stop(const char *cause)
{
    for (;; delay(1000)) Serial.println(cause);
}

void *zeros(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    if (!memory) stop("there is no room for the outputs");
    return memory;
}

void start_camera()
{
    camera_config_t camera = {};
#if defined(ARDUINO_XIAO_ESP32S3)
    camera.pin_pwdn = -1, camera.pin_reset = -1, camera.pin_xclk = 10;
    camera.pin_sccb_sda = 40, camera.pin_sccb_scl = 39;
    camera.pin_d7 = 48, camera.pin_d6 = 11, camera.pin_d5 = 12, camera.pin_d4 = 14;
    camera.pin_d3 = 16, camera.pin_d2 = 18, camera.pin_d1 = 17, camera.pin_d0 = 15;
    camera.pin_vsync = 38, camera.pin_href = 47, camera.pin_pclk = 13;
#else // the AI-Thinker ESP32-CAM
    camera.pin_pwdn = 32, camera.pin_reset = -1, camera.pin_xclk = 0;
    camera.pin_sccb_sda = 26, camera.pin_sccb_scl = 27;
    camera.pin_d7 = 35, camera.pin_d6 = 34, camera.pin_d5 = 39, camera.pin_d4 = 36;
    camera.pin_d3 = 21, camera.pin_d2 = 19, camera.pin_d1 = 18, camera.pin_d0 = 5;
    camera.pin_vsync = 25, camera.pin_href = 23, camera.pin_pclk = 22;
#endif
    camera.xclk_freq_hz = 20000000;
    camera.pixel_format = PIXFORMAT_RGB565;
    camera.frame_size = FRAME_SIZE;
    camera.fb_count = 1;
    if (esp_camera_init(&camera) != ESP_OK) stop("the camera did not start; check its cable");
    sensor_t *sensor = esp_camera_sensor_get();
    if ((sensor->id.PID == OV3660_PID) != UPSIDE_DOWN) sensor->set_vflip(sensor, 1);
}

void setup()
{
    Serial.begin(115200);
    facts = dlq_describe(&vision_model);
    if (facts.image_input != 0 || facts.input_count != 1)
        stop("the model must take one picture; quantize it with --mean and --std");
    dlq_status status = dlq_arena_alloc(&context, &vision_model);
    if (status != DLQ_OK) stop(dlq_status_text(status));
    context.helper = dlq_helper_create(); // the second core

    outputs = (float **)zeros(facts.output_count, sizeof *outputs);
    for (int i = 0; !facts.class_count && i < facts.output_count; i++)
        outputs[i] = (float *)zeros(dlq_output(&vision_model, i).size, sizeof(float));
    start_camera();
}

dlq_status print_boxes(const dlq_frame *frame)
{
    dlq_box boxes[MOST_BOXES];
    int count;
    dlq_status status = dlq_detect(&vision_model, &context, frame, facts.threshold, boxes, NULL,
                                   MOST_BOXES, &count);
    for (const dlq_box *box = boxes; box < boxes + count; box++)
        Serial.printf("class %d %s (%.2f) at %.0f,%.0f, size %.0fx%.0f\n", (int)box->class_number,
                      dlq_label(&vision_model, box->class_number), box->score, box->x, box->y,
                      box->width, box->height);
    return status;
}

dlq_status print_outputs(const dlq_frame *frame)
{
    const float *inputs[] = {NULL}; // the frame takes its place
    dlq_status status = dlq_run(&vision_model, &context, frame, inputs, outputs);
    if (status != DLQ_OK) return status;
    const float *values = outputs[0];
    int count = dlq_output(&vision_model, 0).size, best = 0;
    for (int i = 1; i < count; i++)
        if (values[i] > values[best]) best = i;
    if (count == facts.label_count) {
        Serial.printf("%s (%.2f)\n", dlq_label(&vision_model, best), values[best]);
        return status;
    }
    for (int i = 0; i < count && i < MOST_VALUES_SHOWN; i++) Serial.printf("%g ", values[i]);
    Serial.printf("(value %d is the highest)\n", best);
    return status;
}

void loop()
{
    delay(1); // lets the idle tasks feed the watchdog
    camera_fb_t *picture = esp_camera_fb_get();
    if (!picture) {
        Serial.println("the camera sent no frame");
        return;
    }
    dlq_frame frame =
        dlq_frame_of(picture->buf, picture->len, picture->width, picture->height, DLQ_RGB565);
    dlq_status status = facts.class_count ? print_boxes(&frame) : print_outputs(&frame);
    esp_camera_fb_return(picture);
    if (status != DLQ_OK) Serial.println(dlq_status_text(status));
}
