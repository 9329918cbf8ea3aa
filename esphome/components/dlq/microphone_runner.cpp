#include "microphone_runner.h"
#ifdef USE_DLQ_MICROPHONE

#include <cstring>

namespace esphome::dlq
{

bool MicrophoneRunner::connect()
{
    listener_.model = &model_, listener_.context = &context_;
    listener_.bytes = facts_.listener_bytes, listener_.threshold = threshold_.value_or(0);
    RAMAllocator<uint8_t> allocator(RAMAllocator<uint8_t>::PREFER_INTERNAL);
    if (!(listener_.memory = allocator.allocate(listener_.bytes))) return false;
    memset(listener_.memory, 0, listener_.bytes);
    mailbox_.reserve(facts_.sample_rate / 4); /* so a step may take a quarter of a second */
    /* The microphone's task has a high priority and a small stack, so it only copies. */
    microphone_->add_data_callback([this](const std::vector<uint8_t> &bytes) {
        mailbox_.put(reinterpret_cast<const int16_t *>(bytes.data()), bytes.size() / 2);
    });
    start_listening();
    return true;
}

void MicrophoneRunner::take_step(const dlq_heard &heard)
{
    if (heard.status != DLQ_OK)
        return is_unknown_ = true, post_error(dlq_status_text(heard.status));
    const float *output = heard.outputs;
    for (int32_t i = 0; i < output_; i++) output += dlq_output(&model_, i).size;
    const bool is_detected = heard.detected >= 0 && counts(heard.detected);
    Result result{.has_class = is_detected,
                  .label = dlq_sound_name(&model_, heard.detected),
                  .score = heard.score,
                  .count = is_detected,
                  .values = entities_->pick_values(output)};
    if (is_detected || is_unknown_ || !result.values.empty()) post(entities_, std::move(result));
    is_unknown_ = false;
}

void MicrophoneRunner::serve()
{
    const Gap gap = mailbox_.take(pcm_);
    if (gap == Gap::OVERRUN)
        is_unknown_ = true, post_error("sound was lost: the model fell behind");
    if (gap != Gap::NONE) memset(listener_.memory, 0, listener_.bytes);
    const auto on_step = [](void *self, const dlq_heard *heard) {
        static_cast<MicrophoneRunner *>(self)->take_step(*heard);
    };
    const dlq_status status = dlq_listen(&listener_, 1, pcm_.data(), pcm_.size(), on_step, this);
    /* A state that saturated can stay wrong for ever. */
    if (status == DLQ_ERROR_SATURATED && facts_.state_bytes)
        memset(listener_.memory, 0, listener_.bytes);
}

} // namespace esphome::dlq
#endif
