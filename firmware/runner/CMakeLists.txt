idf_component_register(SRCS runner.c serial_link.c chip.c)
