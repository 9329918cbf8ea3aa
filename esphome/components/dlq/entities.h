/* A result, and the entities that show it. */
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "esphome/components/binary_sensor/binary_sensor.h"
#include "esphome/components/sensor/sensor.h"
#include "esphome/components/text_sensor/text_sensor.h"
#include "esphome/core/automation.h"

namespace esphome::dlq
{

struct Result {
    const char *error = nullptr; /* with one, all else is unknown */
    bool has_class = true;       /* between a sound's detections, label and score stay */
    std::string label;
    float score = 0;
    int count = 0; /* of detections */
    std::vector<float> values;
};

class Entities
{
  public:
    void set_label(text_sensor::TextSensor *label) { label_ = label; }
    void set_score(sensor::Sensor *score) { score_ = score; }
    void set_number(sensor::Sensor *number) { number_ = number; }
    void set_count(sensor::Sensor *count) { count_ = count; }
    void set_presence(binary_sensor::BinarySensor *presence) { presence_ = presence; }
    void add_value(size_t index, sensor::Sensor *value) { values_.push_back({index, value}); }
    Trigger<std::string, float> *get_trigger() { return &trigger_; }

    /* Those of a model's output that have a sensor. */
    std::vector<float> pick_values(const float *output) const;

    /* Only the main loop may call this. */
    void publish(const Result &result);

  private:
    void make_unknown();

    text_sensor::TextSensor *label_ = nullptr;
    sensor::Sensor *score_ = nullptr, *number_ = nullptr, *count_ = nullptr;
    binary_sensor::BinarySensor *presence_ = nullptr;
    std::vector<std::pair<size_t, sensor::Sensor *>> values_;
    Trigger<std::string, float> trigger_;
};

} // namespace esphome::dlq
