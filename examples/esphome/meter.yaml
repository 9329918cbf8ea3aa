# Reads the five digits of a meter, on an AI-Thinker ESP32-CAM. docs/esphome.md is the guide.
esphome:
  name: meter

esp32:
  variant: esp32

packages:
  network: !include common.yaml

psram:
  speed: 80MHz

i2c:
  - id: camera_bus
    sda: GPIO26
    scl: GPIO27

esp32_camera:
  id: eye
  name: Camera
  resolution: 640x480
  i2c_id: camera_bus
  external_clock: {pin: GPIO0}
  data_pins: [GPIO5, GPIO18, GPIO19, GPIO21, GPIO36, GPIO39, GPIO34, GPIO35]
  vsync_pin: GPIO25
  href_pin: GPIO23
  pixel_clock_pin: GPIO22
  power_down_pin: GPIO32

dlq:
  - id: digits
    model: digits  # trained on your meter's digits, with the labels 0 to 9
    camera: eye
    update_interval: 60s
    zones:  # from left to right, in the camera's pixels
      - {x: 40, y: 184, width: 112, height: 112}
      - {x: 152, y: 184, width: 112, height: 112}
      - {x: 264, y: 184, width: 112, height: 112}
      - {x: 376, y: 184, width: 112, height: 112}
      - {x: 488, y: 184, width: 112, height: 112}
    label:
      name: Digits
    number:
      name: Water
      unit_of_measurement: L
    score:
      name: Least certain digit
