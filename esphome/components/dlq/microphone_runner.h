/* Feeds a model with sound. */
#pragma once

#include "esphome/core/defines.h"
#ifdef USE_DLQ_MICROPHONE

#include "dlq_audio.h"
#include "esphome/components/microphone/microphone_source.h"
#include "mailbox.h"
#include "runner.h"

namespace esphome::dlq
{

class MicrophoneRunner : public Runner
{
  public:
    using Runner::Runner;
    void set_microphone(microphone::MicrophoneSource *microphone) { microphone_ = microphone; }
    void start_listening() { microphone_->start(); }
    void stop_listening() { microphone_->stop(), mailbox_.pause(); }

  private:
    bool connect() override;
    void serve() override;
    void take_step(const dlq_heard &heard);

    microphone::MicrophoneSource *microphone_ = nullptr;
    Mailbox<int16_t> mailbox_;
    std::vector<int16_t> pcm_;
    dlq_listener listener_{};
    bool is_unknown_ = true;
};

} // namespace esphome::dlq
#endif
