idf_component_register(SRCS runner.c requests.c serial_link.c chip.c)
