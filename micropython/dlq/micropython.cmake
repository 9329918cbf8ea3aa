# For the ESP32 port. ESP-IDF builds the kernels, as the component that they are.
get_filename_component(DLQ_COMPONENT ${CMAKE_CURRENT_LIST_DIR}/../../components/esp-dl ABSOLUTE)
idf_build_get_property(DLQ_BUILT BUILD_COMPONENTS)
if(NOT "esp-dl" IN_LIST DLQ_BUILT)
    message(FATAL_ERROR "dlq needs its kernels: add -D EXTRA_COMPONENT_DIRS=${DLQ_COMPONENT}")
endif()

file(GLOB DLQ_MODULE_SOURCES ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_library(usermod_dlq INTERFACE)
target_sources(usermod_dlq INTERFACE ${DLQ_MODULE_SOURCES})
target_include_directories(usermod_dlq INTERFACE ${DLQ_COMPONENT}/include)
target_link_libraries(usermod_dlq INTERFACE idf::esp-dl)
target_link_libraries(usermod INTERFACE usermod_dlq)

if(IDF_TARGET STREQUAL "esp32")
    list(APPEND MICROPY_LDFRAGMENTS ${CMAKE_CURRENT_LIST_DIR}/kernels_in_flash.lf)
endif()
