/* As ESPHome's own, it takes each picture ahead of its request, waits for the last to be returned,
 * and forgets requests that come while it calls its listeners. */
#pragma once

#include <fstream>
#include <iterator>

#include "esphome/components/camera/camera.h"

namespace esphome::esp32_camera
{

struct FileImage : camera::CameraImage {
    std::ifstream file{"camera.jpg", std::ios::binary};
    std::vector<uint8_t> bytes{std::istreambuf_iterator<char>(file), {}};

    uint8_t *get_data_buffer() override { return bytes.data(); }
    size_t get_data_length() override { return bytes.size(); }
    bool was_requested_by(camera::CameraRequester) const override { return false; }
};

class FileCamera : public camera::Camera
{
  public:
    void add_listener(camera::CameraListener *listener) override { listeners_.push_back(listener); }
    camera::CameraImageReader *create_image_reader() override { return nullptr; }
    void request_image(camera::CameraRequester) override { is_requested_ = true; }
    void start_stream(camera::CameraRequester) override {}
    void stop_stream(camera::CameraRequester) override {}

    void loop() override
    {
        if (shown_.use_count() > 1) return;
        if (!waiting_ || waiting_->bytes.empty()) waiting_ = std::make_shared<FileImage>();
        if (!is_requested_ || waiting_->bytes.empty()) return;
        shown_ = std::move(waiting_);
        for (camera::CameraListener *each : listeners_) each->on_camera_image(shown_);
        is_requested_ = false;
    }

  private:
    std::vector<camera::CameraListener *> listeners_;
    std::shared_ptr<FileImage> waiting_;
    std::shared_ptr<camera::CameraImage> shown_;
    bool is_requested_ = false;
};

} // namespace esphome::esp32_camera
