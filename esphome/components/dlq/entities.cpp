#include "entities.h"

#include "esphome/core/controller_registry.h"

namespace esphome::dlq
{

/* A class such as "between" makes a meter's number unknown. */
static float number_in(const std::string &label)
{
    const bool is_number = !label.empty() && label.find_first_not_of("0123456789") == label.npos;
    return is_number ? strtof(label.c_str(), nullptr) : NAN;
}

std::vector<float> Entities::pick_values(const float *output) const
{
    std::vector<float> picked;
    for (const auto &[index, value] : values_) picked.push_back(output[index]);
    return picked;
}

void Entities::make_unknown()
{
    for (sensor::Sensor *each : {score_, number_, count_})
        if (each) each->publish_state(NAN);
    for (const auto &[index, value] : values_) value->publish_state(NAN);
    if (presence_) presence_->invalidate_state();
    if (!label_) return;
    /* A text sensor has no call for this. Lambdas see an empty text. */
    label_->state.clear();
    label_->set_has_state(false);
#ifdef USE_CONTROLLER_REGISTRY
    ControllerRegistry::notify_text_sensor_update(label_);
#endif
}

void Entities::publish(const Result &result)
{
    if (result.error) return make_unknown();
    for (size_t i = 0; i < result.values.size(); i++)
        values_[i].second->publish_state(result.values[i]);
    if (!result.has_class) return;
    if (label_) label_->publish_state(result.label);
    if (score_) score_->publish_state(result.score);
    if (number_) number_->publish_state(number_in(result.label));
    if (count_) count_->publish_state(result.count);
    if (presence_) presence_->publish_state(result.count > 0);
    if (result.count) trigger_.trigger(result.label, result.score);
}

} // namespace esphome::dlq
