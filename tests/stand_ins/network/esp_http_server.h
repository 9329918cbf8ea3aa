#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "esp_err.h"

typedef void *httpd_handle_t;
typedef enum { HTTP_GET = 1 } httpd_method_t;
#define HTTPD_204 "204 No Content"

typedef struct {
    char uri[513]; /* with its query */
    void *aux;
} httpd_req_t;

typedef struct {
    bool lru_purge_enable;
} httpd_config_t;
#define HTTPD_DEFAULT_CONFIG() {.lru_purge_enable = false}

typedef struct {
    const char *uri;
    httpd_method_t method;
    esp_err_t (*handler)(httpd_req_t *request);
    void *user_ctx;
} httpd_uri_t;

esp_err_t httpd_start(httpd_handle_t *handle, const httpd_config_t *config);
esp_err_t httpd_register_uri_handler(httpd_handle_t handle, const httpd_uri_t *route);
esp_err_t httpd_resp_set_status(httpd_req_t *request, const char *status);
esp_err_t httpd_resp_set_type(httpd_req_t *request, const char *type);
esp_err_t httpd_resp_set_hdr(httpd_req_t *request, const char *field, const char *value);
esp_err_t httpd_resp_send(httpd_req_t *request, const char *bytes, ssize_t count);
