/* Feeds a model with a camera's pictures, whole or zone by zone. */
#pragma once

#include "esphome/core/defines.h"
#ifdef USE_DLQ_CAMERA

#include <atomic>

#include "dlq_detect.h"
#include "esphome/components/camera/camera.h"
#include "mailbox.h"
#include "runner.h"

namespace esphome::dlq
{

class CameraRunner : public Runner, public camera::CameraListener
{
  public:
    using Runner::Runner;
    void set_camera(camera::Camera *camera, int32_t width, int32_t height, int32_t halvings);
    /* In the camera's pixels, after set_camera. */
    void add_zone(int32_t x, int32_t y, int32_t width, int32_t height, Entities *entities);
    void update() override;
    void on_camera_image(const std::shared_ptr<camera::CameraImage> &image) override;

  private:
    bool connect() override;
    void serve() override;
    void post_error(const char *error) override;
    bool decode(camera::CameraImage &image);
    Result detect(const dlq_frame &frame);
    Result look_at(const dlq_rect &crop, const Entities &entities);
    Result look_at_zones();

    camera::Camera *camera_ = nullptr;
    int32_t width_ = 0, height_ = 0, halvings_ = 0; /* the first two are of the decoded picture */
    uint8_t *pixels_ = nullptr;
    std::vector<dlq_box> boxes_;
    std::vector<std::pair<dlq_rect, Entities *>> zones_;
    Mailbox<std::shared_ptr<camera::CameraImage>> mailbox_;
    int pictures_to_come_ = 0;
    std::atomic<bool> is_busy_{false};
};

} // namespace esphome::dlq
#endif
