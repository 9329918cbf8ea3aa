#include "live_page.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "esp_http_server.h"
#include "freertos/FreeRTOS.h"
#include "freertos/semphr.h"

#include "live_page_html.h"

/* The server's one task gives `wanted`, and owns the message from `ready` on. */
static SemaphoreHandle_t wanted, ready;
static char *message; /* the report, a newline and the pixels; NULL if memory ran out */
static size_t message_bytes;

int live_page_accepts(const char *key)
{
    size_t length = 0;
    while (isalnum((unsigned char)key[length])) length++;
    return key[length] == '\0' && length >= 12 && length <= 64;
}

void live_page_offer(const face_report *report, const uint8_t *rgb565, size_t bytes)
{
    if (!wanted || !xSemaphoreTake(wanted, 0)) return;
    message_bytes = report->length + 1 + bytes;
    message = malloc(message_bytes); /* this large, it comes from PSRAM */
    if (message) {
        memcpy(message, report->text, report->length);
        message[report->length] = '\n';
        if (bytes) memcpy(message + report->length + 1, rgb565, bytes);
    }
    xSemaphoreGive(ready);
}

static esp_err_t send_frame(httpd_req_t *request)
{
    xSemaphoreGive(wanted);
    xSemaphoreTake(ready, portMAX_DELAY); /* the camera's own timeout bounds this */
    if (!message) return ESP_FAIL;        /* closes the connection; the page asks again */
    httpd_resp_set_type(request, "application/octet-stream");
    httpd_resp_set_hdr(request, "Cache-Control", "no-store");
    esp_err_t result = httpd_resp_send(request, message, (ssize_t)message_bytes);
    free(message);
    return result;
}

static esp_err_t send_page(httpd_req_t *request)
{
    return httpd_resp_send(request, live_page_html, sizeof live_page_html - 1);
}

void live_page_start(const char *page_path, const char *frame_path)
{
    wanted = xSemaphoreCreateBinary(), ready = xSemaphoreCreateBinary();
    ESP_ERROR_CHECK(wanted && ready ? ESP_OK : ESP_FAIL);

    httpd_handle_t server;
    httpd_config_t config = HTTPD_DEFAULT_CONFIG();
    config.lru_purge_enable = true; /* or browsers that have left would use up the sockets */
    ESP_ERROR_CHECK(httpd_start(&server, &config));
    const httpd_uri_t page = {.uri = page_path, .method = HTTP_GET, .handler = send_page};
    const httpd_uri_t frame = {.uri = frame_path, .method = HTTP_GET, .handler = send_frame};
    ESP_ERROR_CHECK(httpd_register_uri_handler(server, &page));
    ESP_ERROR_CHECK(httpd_register_uri_handler(server, &frame));
}
