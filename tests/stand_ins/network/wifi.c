/* A network that is missed once and then joined, with the address 127.0.0.1. Calls fail when they
 * come out of ESP-IDF's order. The emulator gets none, so an image that needs one does not link. */
#ifndef __XTENSA__
#include <arpa/inet.h>

#include "esp_netif.h"
#include "esp_wifi.h"

enum { REASON_NO_AP_FOUND = 201, MOST_LISTENERS = 4 };
esp_event_base_t const WIFI_EVENT = "WIFI_EVENT", IP_EVENT = "IP_EVENT";

static struct listener {
    esp_event_base_t base;
    int32_t id;
    esp_event_handler_t handler;
    void *argument;
} listeners[MOST_LISTENERS];
static int listener_count, attempts;
static enum { OFF, STACK, LOOP, INTERFACE, DRIVER, MODE, CONFIGURED, STARTED } stage;

static esp_err_t reach(unsigned next) { return ++stage == next ? ESP_OK : ESP_FAIL; }

static void post(esp_event_base_t base, int32_t id, void *data)
{
    for (const struct listener *each = listeners; each < listeners + listener_count; each++)
        if (each->base == base && (each->id == id || each->id == ESP_EVENT_ANY_ID))
            each->handler(each->argument, base, id, data);
}

esp_err_t esp_netif_init(void) { return reach(STACK); }

esp_err_t esp_event_loop_create_default(void) { return reach(LOOP); }

struct esp_netif_obj *esp_netif_create_default_wifi_sta(void)
{
    ESP_ERROR_CHECK(reach(INTERFACE));
    return NULL;
}

/* NVS has not been started. */
esp_err_t esp_wifi_init(const wifi_init_config_t *config)
{
    return config->nvs_enable ? ESP_FAIL : reach(DRIVER);
}

esp_err_t esp_event_handler_register(esp_event_base_t base, int32_t id, esp_event_handler_t handler,
                                     void *argument)
{
    if (stage < LOOP || listener_count == MOST_LISTENERS) return ESP_FAIL;
    listeners[listener_count++] = (struct listener){base, id, handler, argument};
    return ESP_OK;
}

esp_err_t esp_wifi_set_mode(wifi_mode_t mode)
{
    return mode == WIFI_MODE_STA ? reach(MODE) : ESP_FAIL;
}

esp_err_t esp_wifi_set_config(wifi_interface_t interface, wifi_config_t *config)
{
    (void)interface;
    printf("stand-in network: %.32s|%.64s|%d\n", config->sta.ssid, config->sta.password,
           config->sta.threshold.authmode);
    return reach(CONFIGURED);
}

esp_err_t esp_wifi_set_ps(wifi_ps_type_t type)
{
    (void)type;
    return stage >= DRIVER ? ESP_OK : ESP_FAIL;
}

esp_err_t esp_wifi_start(void)
{
    esp_err_t result = reach(STARTED);
    post(WIFI_EVENT, WIFI_EVENT_STA_START, NULL);
    return result;
}

esp_err_t esp_wifi_connect(void)
{
    if (attempts++)
        post(IP_EVENT, IP_EVENT_STA_GOT_IP, &(ip_event_got_ip_t){{{htonl(INADDR_LOOPBACK)}}});
    else
        post(WIFI_EVENT, WIFI_EVENT_STA_DISCONNECTED,
             &(wifi_event_sta_disconnected_t){REASON_NO_AP_FOUND});
    return ESP_OK;
}
#endif
