idf_component_register(
    SRC_DIRS src/arch src/audio src/detect src/file src/image src/matrix3d src/port src/q16 src/real
        src/runtime src/shifted
    INCLUDE_DIRS include)
target_compile_options(${COMPONENT_LIB} PRIVATE -O2)
