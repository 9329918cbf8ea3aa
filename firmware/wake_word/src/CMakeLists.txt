idf_component_register(
    SRCS microphone.c wake_word_app.c
    PRIV_REQUIRES esp_driver_i2s)
