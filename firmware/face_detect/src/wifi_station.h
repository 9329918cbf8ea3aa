#ifndef WIFI_STATION_H
#define WIFI_STATION_H

/* Joins a WPA2 or WPA3 network, and rejoins it when it is lost. Each time, it prints the address
 * of `page_path`, which must stay valid. It returns at once. */
void wifi_station_start(const char *ssid, const char *password, const char *page_path);

#endif
