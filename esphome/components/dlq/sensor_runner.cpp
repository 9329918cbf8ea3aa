#include "sensor_runner.h"
#ifdef USE_DLQ_SENSORS

#include <algorithm>

#include "esphome/core/log.h"

namespace esphome::dlq
{

static const char *const TAG = "dlq";
static constexpr size_t MOST_READINGS = 64; /* that wait while the model runs */

bool SensorRunner::connect()
{
    window_ = RAMAllocator<float>().allocate(dlq_input(&model_, 0).size);
    if (!window_ || !allocate_outputs()) return false;
    mailbox_.reserve(MOST_READINGS * sensors_.size());
    for (size_t i = 0; i < sensors_.size(); i++) {
        is_new_.push_back(sensors_[i]->has_state());
        sensors_[i]->add_on_state_callback([this, i](float) {
            is_new_[i] = true;
            enable_loop(); /* which takes the reading, once a device has published all its values */
        });
    }
    return true;
}

void SensorRunner::loop()
{
    Runner::loop();
    /* Each sensor must have a new state, so that none that has stopped passes for current. */
    if (std::count(is_new_.begin(), is_new_.end(), false)) return;
    is_new_.assign(sensors_.size(), false);
    std::vector<float> reading;
    for (const sensor::Sensor *each : sensors_) reading.push_back(each->state);
    mailbox_.put(reading.data(), reading.size());
}

void SensorRunner::serve()
{
    if (mailbox_.take(readings_) != Gap::NONE) {
        post_error("readings come faster than the model runs");
        held_ = 0, dlq_reset(&model_, &context_);
    }
    for (size_t at = 0; at < readings_.size(); at += sensors_.size()) {
        const float *reading = &readings_[at];
        if (!facts_.window || dlq_add_reading(&model_, window_, &held_, reading))
            post(entities_, run(nullptr, facts_.window ? window_ : reading, *entities_));
    }
}

void SensorRunner::dump_config()
{
    Runner::dump_config();
    for (int32_t i = 0; i < facts_.feature_count; i++)
        ESP_LOGCONFIG(TAG, "  %s comes from '%s'", dlq_feature_name(&model_, i),
                      sensors_[i]->get_name().c_str());
}

} // namespace esphome::dlq
#endif
