/* Detects and names faces on a camera board, and prints a line of JSON for each frame. */
#include <stdio.h>

#include "esp_timer.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"

#include "camera_board.h"
#include "face_detect.h"
#include "face_report.h"
#include "live_page.h"
#include "people.h"
#include "wifi_station.h"

/* Without this file the radio stays off. wifi_credentials.example.h explains it. */
#if __has_include("wifi_credentials.h")
#include "wifi_credentials.h"
#define HAS_WIFI 1
_Static_assert(sizeof WIFI_SSID > 1 && sizeof WIFI_SSID <= 33, "WIFI_SSID takes 1 to 32 bytes");
_Static_assert(sizeof WIFI_PASSWORD > 8 && sizeof WIFI_PASSWORD <= 65,
               "WIFI_PASSWORD takes 8 to 64 bytes");
#endif

/* Returns what went wrong, or NULL. */
static const char *examine(dlq_context *context, const dlq_frame *frame, face_report *report)
{
    face_box faces[FACE_REPORT_CAPACITY];
    face_name names[FACE_REPORT_CAPACITY] = {{0}};
    int count;
    int64_t start = esp_timer_get_time();
    dlq_status status =
        yunet_detect(context, frame, FACE_MIN_SCORE, faces, FACE_REPORT_CAPACITY, &count);
    int layer = context->saturated_layer;
    if (status == DLQ_OK) status = people_examine(frame, faces, count, names, &layer);
    int milliseconds = (int)((esp_timer_get_time() - start) / 1000);
    if (status == DLQ_OK)
        face_report_faces(report, frame, milliseconds, faces, names, count, people_obstacle());
    else if (status == DLQ_ERROR_SATURATED)
        face_report_saturated(report, layer);
    else
        face_report_error(report, dlq_status_text(status));
    return status == DLQ_OK ? NULL : dlq_status_text(status);
}

void app_main(void)
{
    static face_report report;
    dlq_context context;
    /* First, while internal RAM still has a block for the whole arena. */
    dlq_status status = dlq_arena_alloc(&context, &yunet_model);
    if (status != DLQ_OK || !camera_start()) {
        face_report_error(&report, status != DLQ_OK ? dlq_status_text(status)
                                                    : "the camera did not start; check its cable");
        puts(report.text);
        dlq_arena_free(&context);
        return;
    }
    context.helper = dlq_helper_create();
    people_start(&context);

#ifdef HAS_WIFI
    if (live_page_accepts(PAGE_KEY)) {
        wifi_station_start(WIFI_SSID, WIFI_PASSWORD, "/" PAGE_KEY);
        live_page_start(PAGE_KEY);
    } else {
        puts("Wi-Fi stays off: PAGE_KEY takes 12 to 64 letters and digits");
    }
#endif

    for (;;) {
        dlq_frame frame = {0};
        const char *fault = camera_take(&frame);
        if (fault)
            face_report_error(&report, fault);
        else
            fault = examine(&context, &frame, &report);
        live_page_offer(&report, frame.pixels, frame.bytes);
        camera_give_back();
        puts(report.text);
        people_serve(fault);
        vTaskDelay(1); /* lets the idle task feed the watchdog */
    }
}
