/* As ESPHome's I2S microphone, it calls back from a task of its own, as fast as sound comes. */
#pragma once

#include <fstream>
#include <thread>

#include "esphome/components/microphone/microphone.h"
#include "esphome/core/component.h"

namespace esphome
{

class FileMicrophone : public microphone::Microphone, public Component
{
  public:
    void start() override { state_ = microphone::STATE_RUNNING; }
    void stop() override { state_ = microphone::STATE_STOPPED; }

    void play(size_t bytes_at_once)
    {
        std::thread([this, bytes_at_once] {
            std::ifstream file("microphone.pcm", std::ios::binary);
            std::vector<uint8_t> piece(bytes_at_once);
            while (file.read((char *)piece.data(), piece.size())) {
                if (is_running()) data_callbacks_.call(piece);
                std::this_thread::sleep_for(std::chrono::microseconds(piece.size() * 1000 / 32));
            }
        }).detach();
    }
};

} // namespace esphome
