# Tells a room's state from three sensors. docs/esphome.md is the guide.
esphome:
  name: comfort

esp32:
  variant: esp32

packages:
  network: !include common.yaml

i2c:
  sda: GPIO21
  scl: GPIO18

sensor:
  - platform: bme280_i2c
    update_interval: 10s
    temperature: {id: temperature}
    humidity: {id: humidity}
    pressure: {id: pressure}

dlq:
  - id: room
    model: comfort
    sensors: [temperature, humidity, pressure]  # in the order of the model's columns
    classes: [damp]
    label:
      name: Comfort
    score:
      name: Comfort score
    presence:
      name: Damp
      device_class: problem
