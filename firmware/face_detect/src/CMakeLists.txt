idf_component_register(
    SRCS camera_board.c face_app.c face_report.c live_page.c people.c serial_lines.c wifi_station.c
    PRIV_REQUIRES esp_driver_uart esp_driver_usb_serial_jtag
        esp_event esp_http_server esp_netif esp_partition esp_timer esp_wifi)
