# What the examples share. secrets.yaml holds the three secrets.
external_components:
  - source: ../../esphome/components  # or this repository's git URL

wifi:
  ssid: !secret wifi_ssid
  password: !secret wifi_password

api:
  encryption:
    key: !secret api_key

logger:
