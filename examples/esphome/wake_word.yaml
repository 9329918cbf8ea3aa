# Starts Home Assistant's voice assistant on a wake word. docs/esphome.md is the guide.
esphome:
  name: wake-word

esp32:
  variant: esp32s3

packages:
  network: !include common.yaml

i2s_audio:
  i2s_lrclk_pin: GPIO4
  i2s_bclk_pin: GPIO5

microphone:
  - platform: i2s_audio
    id: ear
    adc_type: external
    i2s_din_pin: GPIO18
    channel: left
    sample_rate: 16000

voice_assistant:
  microphone: ear

dlq:
  - id: wake
    model: wake_word
    microphone:
      microphone: ear
      gain_factor: 4
    label:
      name: Wake word
    score:
      name: Wake word score
    on_detection:
      - voice_assistant.start:
          wake_word: !lambda return label;
