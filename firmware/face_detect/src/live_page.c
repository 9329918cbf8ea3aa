#include "live_page.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "esp_http_server.h"

#include "live_page_html.h"

enum { LONGEST_KEY = 64 };

typedef struct {
    uint32_t number;
    size_t size;
    char bytes[]; /* the report, a newline and the pixels */
} message;

static int is_started;
static message *_Atomic newest; /* whoever takes it from here owns it */

int live_page_accepts(const char *key)
{
    size_t length = 0;
    while (isalnum((unsigned char)key[length])) length++;
    return key[length] == '\0' && length >= 12 && length <= LONGEST_KEY;
}

void live_page_offer(const face_report *report, const uint8_t *rgb565, size_t bytes)
{
    static uint32_t count;
    const size_t size = report->length + 1 + bytes;
    message *made = is_started ? malloc(sizeof *made + size) : NULL; /* this large, it is PSRAM */
    if (!made) return;
    made->number = ++count, made->size = size;
    memcpy(made->bytes, report->text, report->length);
    made->bytes[report->length] = '\n';
    if (bytes) memcpy(made->bytes + report->length + 1, rgb565, bytes);
    free(atomic_exchange(&newest, made));
}

/* The server has one task for all viewers, so this never waits for a frame. With ?seen=NUMBER it
 * sends nothing if that one is still the latest. */
static esp_err_t send_frame(httpd_req_t *request)
{
    static message *latest;
    message *taken = atomic_exchange(&newest, NULL);
    if (taken) free(latest), latest = taken;
    const char *seen = strstr(request->uri, "?seen=");
    httpd_resp_set_hdr(request, "Cache-Control", "no-store");
    if (!latest || (seen && strtoul(seen + strlen("?seen="), NULL, 10) == latest->number)) {
        httpd_resp_set_status(request, HTTPD_204);
        return httpd_resp_send(request, "", 0);
    }
    char number[12];
    snprintf(number, sizeof number, "%" PRIu32, latest->number);
    httpd_resp_set_hdr(request, "Frame-Number", number);
    httpd_resp_set_type(request, "application/octet-stream");
    return httpd_resp_send(request, latest->bytes, (ssize_t)latest->size);
}

static esp_err_t send_page(httpd_req_t *request)
{
    return httpd_resp_send(request, live_page_html, sizeof live_page_html - 1);
}

static void serve(httpd_handle_t server, const char *key, const char *ending,
                  esp_err_t (*handler)(httpd_req_t *))
{
    char path[1 + LONGEST_KEY + sizeof "/frame"]; /* the server copies it */
    snprintf(path, sizeof path, "/%s%s", key, ending);
    const httpd_uri_t route = {.uri = path, .method = HTTP_GET, .handler = handler};
    ESP_ERROR_CHECK(httpd_register_uri_handler(server, &route));
}

void live_page_start(const char *key)
{
    httpd_handle_t server;
    httpd_config_t config = HTTPD_DEFAULT_CONFIG();
    config.lru_purge_enable = true; /* or browsers that have left would use up the sockets */
    ESP_ERROR_CHECK(httpd_start(&server, &config));
    serve(server, key, "", send_page);
    serve(server, key, "/", send_page);
    serve(server, key, "/frame", send_frame);
    is_started = 1;
}
