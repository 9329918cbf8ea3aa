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

typedef struct {
    FILE *stream;
    const char *status, *type, *fields[8][2];
    int field_count;
} response;

enum { MOST_ROUTES = 8 };
static httpd_uri_t routes[MOST_ROUTES];
static _Atomic int route_count;
static int listener;

static void answer(httpd_req_t *request)
{
    const size_t length = strcspn(request->uri, "?");
    for (int i = 0; i < route_count; i++) {
        if (strlen(routes[i].uri) != length || strncmp(routes[i].uri, request->uri, length))
            continue;
        routes[i].handler(request);
        return;
    }
    fputs("HTTP/1.0 404 Not Found\r\n\r\n", ((response *)request->aux)->stream);
}

static void *serve(void *unused)
{
    for (int peer; (peer = accept(listener, NULL, NULL)) >= 0;) {
        /* Browsers open spare connections, and send nothing on them. */
        struct timeval patience = {.tv_sec = 1};
        setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        response reply = {.stream = fdopen(peer, "w"), .status = "200 OK", .type = "text/html"};
        httpd_req_t request = {.aux = &reply};
        char head[2048] = "";
        size_t used = 0;
        while (!strstr(head, "\r\n\r\n")) {
            ssize_t more = read(peer, head + used, sizeof head - 1 - used);
            if (more <= 0) break;
            used += (size_t)more;
        }
        if (sscanf(head, "GET %512s", request.uri) == 1) answer(&request);
        fclose(reply.stream);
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
    routes[route_count].uri = strdup(route->uri);
    route_count++;
    return ESP_OK;
}

esp_err_t httpd_resp_set_type(httpd_req_t *request, const char *type)
{
    ((response *)request->aux)->type = type;
    return ESP_OK;
}

esp_err_t httpd_resp_set_status(httpd_req_t *request, const char *status)
{
    ((response *)request->aux)->status = status;
    return ESP_OK;
}

esp_err_t httpd_resp_set_hdr(httpd_req_t *request, const char *field, const char *value)
{
    response *reply = request->aux;
    const char **pair = reply->fields[reply->field_count++];
    pair[0] = field, pair[1] = value;
    return ESP_OK;
}

esp_err_t httpd_resp_send(httpd_req_t *request, const char *bytes, ssize_t count)
{
    const response *reply = request->aux;
    FILE *stream = reply->stream;
    fprintf(stream, "HTTP/1.0 %s\r\nContent-Type: %s\r\n", reply->status, reply->type);
    for (int i = 0; i < reply->field_count; i++)
        fprintf(stream, "%s: %s\r\n", reply->fields[i][0], reply->fields[i][1]);
    fprintf(stream, "Content-Length: %zd\r\n\r\n", count);
    fwrite(bytes, 1, (size_t)count, stream);
    return !fflush(stream) && !ferror(stream) ? ESP_OK : ESP_FAIL;
}
#endif
