#pragma once
#include "esp_event.h"

extern esp_event_base_t const IP_EVENT;
typedef enum { IP_EVENT_STA_GOT_IP } ip_event_t;

typedef struct {
    uint32_t addr;
} esp_ip4_addr_t;

typedef struct {
    struct {
        esp_ip4_addr_t ip;
    } ip_info;
} ip_event_got_ip_t;

#define IP_BYTE(address, i) ((const uint8_t *)&(address)->addr)[i]
#define IP2STR(address)                                                                            \
    IP_BYTE(address, 0), IP_BYTE(address, 1), IP_BYTE(address, 2), IP_BYTE(address, 3)
#define IPSTR "%d.%d.%d.%d"

esp_err_t esp_netif_init(void);
