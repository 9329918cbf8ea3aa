// Reads an accelerometer 50 times a second, and prints the gesture.
#include <gestures.h>
#include <math.h>

dlq_context context;
gestures_window window; // zero, so it starts empty

// Replace this with your sensor's driver. It makes up a shake along x.
void read_accelerometer(float *reading)
{
    static int count;
    reading[GESTURES_FEATURE_AX] = 1.5f * sinf(0.5f * count++);
    reading[GESTURES_FEATURE_AY] = 0;
    reading[GESTURES_FEATURE_AZ] = 1;
}

void setup()
{
    Serial.begin(115200);
    dlq_status status = dlq_arena_alloc(&context, &gestures_model);
    if (status != DLQ_OK) Serial.println(dlq_status_text(status));
}

void loop()
{
    delay(20);
    float reading[GESTURES_FEATURE_COUNT];
    read_accelerometer(reading);
    if (!gestures_window_add(&window, reading)) return;

    float scores[GESTURES_LABEL_COUNT];
    dlq_status status = gestures_run(&context, window.values, scores);
    if (status != DLQ_OK) {
        Serial.println(dlq_status_text(status));
        return;
    }
    int best = 0;
    for (int i = 1; i < GESTURES_LABEL_COUNT; i++)
        if (scores[i] > scores[best]) best = i;
    Serial.println(gestures_labels[best]);
}
