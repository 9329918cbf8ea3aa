#include "camera_runner.h"
#ifdef USE_DLQ_CAMERA

#include "jpeg_decoder.h"

namespace esphome::dlq
{

static constexpr uint32_t PATIENCE_MS = 5000;
static constexpr int MOST_BOXES = 100;

void CameraRunner::set_camera(camera::Camera *camera, int32_t width, int32_t height,
                              int32_t halvings)
{
    camera_ = camera, halvings_ = halvings;
    width_ = width >> halvings, height_ = height >> halvings;
}

void CameraRunner::add_zone(int32_t x, int32_t y, int32_t width, int32_t height, Entities *entities)
{
    const int32_t by = halvings_;
    zones_.push_back({{x >> by, y >> by, width >> by, height >> by}, entities});
}

bool CameraRunner::connect()
{
    if (!(pixels_ = RAMAllocator<uint8_t>().allocate(3 * width_ * height_))) return false;
    if (facts_.class_count) boxes_.resize(MOST_BOXES);
    mailbox_.reserve(1);
    camera_->add_listener(this);
    return facts_.class_count || allocate_outputs();
}

void CameraRunner::update()
{
    if (pictures_to_come_ || is_busy_ || is_failed()) return;
    /* The camera took its waiting picture when the last was returned, which may be hours ago. */
    pictures_to_come_ = 2;
    camera_->request_image(camera::WEB_REQUESTER); /* which is not sent to Home Assistant */
    set_timeout("picture", PATIENCE_MS, [this] {
        pictures_to_come_ = 0;
        post_error("the camera gave no picture");
    });
}

void CameraRunner::on_camera_image(const std::shared_ptr<camera::CameraImage> &image)
{
    if (!pictures_to_come_) return;
    if (--pictures_to_come_) /* The camera forgets its requests after this call. */
        return defer([this] { camera_->request_image(camera::WEB_REQUESTER); });
    cancel_timeout("picture");
    is_busy_ = true;
    mailbox_.put(&image, 1);
}

bool CameraRunner::decode(camera::CameraImage &image)
{
    esp_jpeg_image_cfg_t asked{};
    asked.indata = image.get_data_buffer(), asked.indata_size = image.get_data_length();
    asked.outbuf = pixels_, asked.outbuf_size = 3 * width_ * height_;
    asked.out_format = JPEG_IMAGE_FORMAT_RGB888;
    asked.out_scale = static_cast<esp_jpeg_image_scale_t>(JPEG_IMAGE_SCALE_0 + halvings_);
    esp_jpeg_image_output_t decoded{};
    return esp_jpeg_decode(&asked, &decoded) == ESP_OK && decoded.width == width_ &&
           decoded.height == height_;
}

Result CameraRunner::detect(const dlq_frame &frame)
{
    int found;
    const dlq_status status =
        dlq_detect(&model_, &context_, &frame, threshold_.value_or(facts_.threshold), boxes_.data(),
                   nullptr, MOST_BOXES, &found);
    if (status != DLQ_OK) return {.error = dlq_status_text(status)};
    Result result;
    for (const dlq_box *box = boxes_.data(); box < boxes_.data() + found; box++)
        if (counts(box->class_number) && !result.count++) /* the best comes first */
            result.label = class_name(box->class_number, facts_.class_count),
            result.score = box->score;
    return result;
}

Result CameraRunner::look_at(const dlq_rect &crop, const Entities &entities)
{
    dlq_frame frame = dlq_frame_of(pixels_, 3 * width_ * height_, width_, height_, DLQ_RGB888);
    frame.crop = crop;
    return facts_.class_count ? detect(frame) : run(&frame, nullptr, entities);
}

/* Classes join to one label, which is as sure as its worst part. Of boxes, the best stands. */
Result CameraRunner::look_at_zones()
{
    Result all{.score = facts_.class_count ? 0 : INFINITY};
    for (const auto &[crop, entities] : zones_) {
        const Result one = look_at(crop, *entities);
        post(entities, one);
        if (one.error) all.error = one.error;
        all.count += one.count;
        if (!facts_.class_count)
            all.label += one.label, all.score = std::min(all.score, one.score);
        else if (one.score > all.score)
            all.label = one.label, all.score = one.score;
    }
    return all;
}

void CameraRunner::post_error(const char *error)
{
    for (const auto &[crop, entities] : zones_) post(entities, {.error = error});
    Runner::post_error(error);
}

void CameraRunner::serve()
{
    std::vector<std::shared_ptr<camera::CameraImage>> images;
    mailbox_.take(images);
    const bool is_decoded = decode(*images[0]);
    images.clear(); /* the camera waits for it */
    if (!is_decoded)
        post_error("the picture is damaged, or has not the camera's resolution");
    else
        post(entities_, zones_.empty() ? look_at({}, *entities_) : look_at_zones());
    is_busy_ = false;
}

} // namespace esphome::dlq
#endif
