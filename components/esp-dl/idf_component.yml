version: "0.3.0"
description: int16 neural network kernels for the ESP32, and an open matrix3d API
license: MIT
dependencies:
  idf: ">=4.4"
