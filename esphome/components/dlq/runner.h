/* Runs one model in a task of its own, and brings its results to the main loop. */
#pragma once

#include <deque>
#include <mutex>

#include "dlq_model.h"
#include "entities.h"
#include "esphome/core/component.h"

namespace esphome::dlq
{

/* It is a polling component for the camera's sake. The others never poll. */
class Runner : public PollingComponent
{
  public:
    explicit Runner(const dlq_model *model)
        : PollingComponent(SCHEDULER_DONT_RUN), model_(*model), facts_(dlq_describe(model))
    {
    }

    void set_output(int32_t number) { output_ = number; }
    void add_class(int32_t number) { classes_.push_back(number); }
    void set_threshold(float threshold) { threshold_ = threshold; }
    void set_entities(Entities *entities) { entities_ = entities; }

    /* After its source, and before Wi-Fi divides the heap. */
    float get_setup_priority() const override { return setup_priority::PROCESSOR; }
    void setup() override;
    void loop() override;
    void update() override {}
    void dump_config() override;

  protected:
    /* In the main loop. Returns false if memory is short. */
    virtual bool connect() = 0;
    /* In the model's task: waits for input, and posts what it gives. */
    virtual void serve() = 0;
    /* Makes every entity unknown. */
    virtual void post_error(const char *error) { post(entities_, {.error = error}); }

    void post(Entities *entities, Result result);
    bool allocate_outputs();
    bool counts(int32_t class_number) const;
    std::string class_name(int32_t number, size_t class_count) const;
    Result run(const dlq_frame *frame, const float *input, const Entities &entities);

    const dlq_model &model_;
    const dlq_facts facts_;
    dlq_context context_{};
    int32_t output_ = 0;
    optional<float> threshold_;
    Entities *entities_ = nullptr;

  private:
    static void work(void *self);

    std::vector<int32_t> classes_;
    std::vector<float *> outputs_;
    std::mutex mutex_;
    std::deque<std::pair<Entities *, Result>> results_;
    const char *error_ = nullptr;
};

} // namespace esphome::dlq
