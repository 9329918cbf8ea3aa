/* Feeds a model with the states of other sensors. */
#pragma once

#include "esphome/core/defines.h"
#ifdef USE_DLQ_SENSORS

#include "mailbox.h"
#include "runner.h"

namespace esphome::dlq
{

class SensorRunner : public Runner
{
  public:
    using Runner::Runner;
    void add_sensor(sensor::Sensor *sensor) { sensors_.push_back(sensor); }
    void loop() override;
    void dump_config() override;

  private:
    bool connect() override;
    void serve() override;

    std::vector<sensor::Sensor *> sensors_;
    std::vector<bool> is_new_;
    Mailbox<float> mailbox_;
    std::vector<float> readings_;
    float *window_ = nullptr;
    int32_t held_ = 0;
};

} // namespace esphome::dlq
#endif
