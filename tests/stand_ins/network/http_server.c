/* esp_http_server's one task, on a free port of 127.0.0.1, with one request for each connection. */
#ifndef __XTENSA__
#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "esp_http_server.h"

struct httpd_req {
    FILE *stream;
    const char *type, *field, *value;
};

enum { MOST_ROUTES = 8 };
static httpd_uri_t routes[MOST_ROUTES];
static _Atomic int route_count;
static int listener;

static void answer(httpd_req_t *request, const char *path)
{
    for (int i = 0; i < route_count; i++) {
        if (strcmp(routes[i].uri, path)) continue;
        routes[i].handler(request);
        return;
    }
    fputs("HTTP/1.0 404 Not Found\r\n\r\n", request->stream);
}

static void *serve(void *unused)
{
    for (int peer; (peer = accept(listener, NULL, NULL)) >= 0;) {
        /* Browsers open spare connections, and send nothing on them. */
        struct timeval patience = {.tv_sec = 1};
        setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        httpd_req_t request = {.stream = fdopen(peer, "w"), .type = "text/html"};
        char head[2048] = "", path[513];
        size_t used = 0;
        while (!strstr(head, "\r\n\r\n")) {
            ssize_t more = read(peer, head + used, sizeof head - 1 - used);
            if (more <= 0) break;
            used += (size_t)more;
        }
        if (sscanf(head, "GET %512[^? ]", path) == 1) answer(&request, path);
        fclose(request.stream);
    }
    return unused;
}

esp_err_t httpd_start(httpd_handle_t *handle, const httpd_config_t *config)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    pthread_t thread;
    (void)config;
    signal(SIGPIPE, SIG_IGN);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, length) || listen(listener, 5) ||
        getsockname(listener, (struct sockaddr *)&address, &length) ||
        pthread_create(&thread, NULL, serve, NULL))
        return ESP_FAIL;
    printf("stand-in port: %d\n", ntohs(address.sin_port));
    *handle = routes;
    return ESP_OK;
}

esp_err_t httpd_register_uri_handler(httpd_handle_t handle, const httpd_uri_t *route)
{
    if (handle != routes || route_count == MOST_ROUTES || route->method != HTTP_GET)
        return ESP_FAIL;
    routes[route_count] = *route;
    route_count++;
    return ESP_OK;
}

esp_err_t httpd_resp_set_type(httpd_req_t *request, const char *type)
{
    request->type = type;
    return ESP_OK;
}

esp_err_t httpd_resp_set_hdr(httpd_req_t *request, const char *field, const char *value)
{
    request->field = field, request->value = value;
    return ESP_OK;
}

esp_err_t httpd_resp_send(httpd_req_t *request, const char *bytes, ssize_t count)
{
    FILE *stream = request->stream;
    fprintf(stream, "HTTP/1.0 200 OK\r\nContent-Type: %s\r\n", request->type);
    if (request->field) fprintf(stream, "%s: %s\r\n", request->field, request->value);
    fprintf(stream, "Content-Length: %zd\r\n\r\n", count);
    return fwrite(bytes, (size_t)count, 1, stream) && !fflush(stream) ? ESP_OK : ESP_FAIL;
}
#endif
