#include "runner.h"

#include <algorithm>

#include "esphome/core/application.h"
#include "esphome/core/log.h"
#include "task.h"

namespace esphome::dlq
{

static const char *const TAG = "dlq";
static constexpr size_t MOST_RESULTS = 128; /* that wait for a main loop that is held up */

void Runner::setup()
{
    dlq_status status = dlq_arena_alloc(&context_, &model_);
    if (status == DLQ_OK && !(connect() && start_task(work, this))) status = DLQ_ERROR_NO_MEMORY;
    if (status == DLQ_OK) return;
    ESP_LOGE(TAG, "%s: %s", facts_.name, error_ = dlq_status_text(status));
    dlq_arena_free(&context_);
    mark_failed();
}

void Runner::work(void *argument)
{
    Runner &self = *static_cast<Runner *>(argument);
    self.context_.helper = dlq_helper_create();
    dlq_status status;
    while ((status = dlq_self_test_with(&self.model_, &self.context_)) != DLQ_OK) {
        self.post_error(dlq_status_text(status));
        delay(10000); /* memory may come free */
    }
    for (;;) self.serve();
}

void Runner::post(Entities *entities, Result result)
{
    {
        std::lock_guard<std::mutex> lock(mutex_);
        if (results_.size() == MOST_RESULTS) results_.pop_front();
        results_.emplace_back(entities, std::move(result));
    }
    enable_loop_soon_any_context();
}

void Runner::loop()
{
    std::deque<std::pair<Entities *, Result>> results;
    {
        std::lock_guard<std::mutex> lock(mutex_);
        results.swap(results_);
    }
    disable_loop();
    for (const auto &[entities, result] : results) {
        if (entities == entities_ && result.error != error_) {
            if ((error_ = result.error)) ESP_LOGW(TAG, "%s: %s", facts_.name, error_);
            error_ ? status_set_warning() : status_clear_warning();
        }
        entities->publish(result);
    }
}

void Runner::dump_config()
{
    ESP_LOGCONFIG(TAG, "Model %s: %s kernels, %u bytes of arena", facts_.name, dlq_kernels(),
                  (unsigned)facts_.arena_bytes);
    if (error_) ESP_LOGE(TAG, "  %s", error_);
}

bool Runner::allocate_outputs()
{
    for (int32_t i = 0; i < facts_.output_count; i++) {
        outputs_.push_back(RAMAllocator<float>().allocate(dlq_output(&model_, i).size));
        if (!outputs_.back()) return false;
    }
    return true;
}

bool Runner::counts(int32_t class_number) const
{
    return classes_.empty() || std::count(classes_.begin(), classes_.end(), class_number);
}

std::string Runner::class_name(int32_t number, size_t class_count) const
{
    const bool is_named = (size_t)facts_.label_count == class_count;
    return is_named ? dlq_label(&model_, number) : std::to_string(number);
}

Result Runner::run(const dlq_frame *frame, const float *input, const Entities &entities)
{
    const dlq_status status = dlq_run(&model_, &context_, frame, &input, outputs_.data());
    /* A state that saturated can stay wrong for ever. */
    if (status == DLQ_ERROR_SATURATED) dlq_reset(&model_, &context_);
    if (status != DLQ_OK) return {.error = dlq_status_text(status)};
    const float *scores = outputs_[output_];
    const size_t size = dlq_output(&model_, output_).size;
    const int32_t best = std::max_element(scores, scores + size) - scores;
    return {.label = class_name(best, size),
            .score = scores[best],
            .count = counts(best) && scores[best] >= threshold_.value_or(-INFINITY),
            .values = entities.pick_values(scores)};
}

} // namespace esphome::dlq
