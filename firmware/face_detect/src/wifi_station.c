#include "wifi_station.h"

#include <stdio.h>
#include <string.h>

#include "esp_event.h"
#include "esp_netif.h"
#include "esp_wifi.h"

static void on_wifi(void *unused, esp_event_base_t base, int32_t id, void *data)
{
    (void)unused, (void)base;
    if (id == WIFI_EVENT_STA_DISCONNECTED) {
        const wifi_event_sta_disconnected_t *event = data;
        printf("Wi-Fi is not connected (reason %d); trying again\n", event->reason);
    }
    if (id == WIFI_EVENT_STA_START || id == WIFI_EVENT_STA_DISCONNECTED) esp_wifi_connect();
}

static void on_address(void *page_path, esp_event_base_t base, int32_t id, void *data)
{
    const ip_event_got_ip_t *event = data;
    (void)base, (void)id;
    printf("Live page: http://" IPSTR "%s\n", IP2STR(&event->ip_info.ip), (const char *)page_path);
}

void wifi_station_start(const char *ssid, const char *password, const char *page_path)
{
    ESP_ERROR_CHECK(esp_netif_init());
    ESP_ERROR_CHECK(esp_event_loop_create_default());
    esp_netif_create_default_wifi_sta();

    wifi_init_config_t driver = WIFI_INIT_CONFIG_DEFAULT();
    driver.nvs_enable = 0; /* or the password would outlive this firmware in flash */
    ESP_ERROR_CHECK(esp_wifi_init(&driver));
    ESP_ERROR_CHECK(esp_event_handler_register(WIFI_EVENT, ESP_EVENT_ANY_ID, on_wifi, NULL));
    ESP_ERROR_CHECK(
        esp_event_handler_register(IP_EVENT, IP_EVENT_STA_GOT_IP, on_address, (void *)page_path));

    /* A field that is full has no terminator. */
    wifi_config_t network = {.sta = {.threshold = {.authmode = WIFI_AUTH_WPA2_PSK}}};
    memcpy(network.sta.ssid, ssid, strnlen(ssid, sizeof network.sta.ssid));
    memcpy(network.sta.password, password, strnlen(password, sizeof network.sta.password));
    ESP_ERROR_CHECK(esp_wifi_set_mode(WIFI_MODE_STA));
    ESP_ERROR_CHECK(esp_wifi_set_config(WIFI_IF_STA, &network));
    ESP_ERROR_CHECK(esp_wifi_set_ps(WIFI_PS_NONE)); /* modem sleep would delay every request */
    ESP_ERROR_CHECK(esp_wifi_start());
}
