idf_component_register(
    SRCS camera_board.c face_app.c face_report.c live_page.c wifi_station.c
    PRIV_REQUIRES esp_event esp_http_server esp_netif esp_timer esp_wifi)
