idf_component_register(
    SRCS
        src/digits.c
    INCLUDE_DIRS src)
target_compile_options(${COMPONENT_LIB} PRIVATE -O2)
