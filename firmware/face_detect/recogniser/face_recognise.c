#include "face_recognise.h"

#include <math.h>
#include <string.h>

#include "dlq_image.h"

enum { MOST_LEVELLINGS = 3, MOST_SAMPLES = 8, FRACTION_BITS = 12, ONE = 1 << FRACTION_BITS };

/* Where ArcFace's alignment, which most embedders are trained on, puts the landmarks. */
static const face_point usual[FACE_LANDMARKS] = {
    {38.3f, 51.7f}, {73.5f, 51.5f}, {56.0f, 71.7f}, {41.5f, 92.4f}, {70.7f, 92.2f}};

/* From a crop to the frame, in complex numbers: turn * point + shift. */
typedef struct {
    face_point turn, shift;
} pose;

static face_point in_frame(const pose *p, face_point at)
{
    return (face_point){p->turn.x * at.x - p->turn.y * at.y + p->shift.x,
                        p->turn.y * at.x + p->turn.x * at.y + p->shift.y};
}

static face_point mean_of(const face_point *points)
{
    face_point mean = {0, 0};
    for (int i = 0; i < FACE_LANDMARKS; i++)
        mean.x += points[i].x / FACE_LANDMARKS, mean.y += points[i].y / FACE_LANDMARKS;
    return mean;
}

/* By least squares, for a crop whose landmarks lie `zoom` times as far around `centre`. */
static pose pose_of(const face_point *landmarks, float zoom, face_point centre)
{
    const face_point from = mean_of(usual), to = mean_of(landmarks);
    pose p = {{0, 0}, {0, 0}};
    float squares = 0;
    for (int i = 0; i < FACE_LANDMARKS; i++) {
        face_point a = {zoom * (usual[i].x - from.x), zoom * (usual[i].y - from.y)};
        face_point b = {landmarks[i].x - to.x, landmarks[i].y - to.y};
        p.turn.x += a.x * b.x + a.y * b.y, p.turn.y += a.x * b.y - a.y * b.x;
        squares += a.x * a.x + a.y * a.y;
    }
    p.turn.x /= squares, p.turn.y /= squares;
    const face_point moved = in_frame(&p, centre);
    p.shift = (face_point){to.x - moved.x, to.y - moved.y};
    return p;
}

/* Two neighbouring pixels. Outside the frame they are black. */
static inline void read_pair(const dlq_frame *frame, int32_t y, int32_t x, uint8_t rgb[6])
{
    const int has_row = (uint32_t)y < (uint32_t)frame->height;
    if (has_row && x >= 0 && x + 1 < frame->width) {
        dlq_decode_pixels(frame, y, x, 2, rgb);
        return;
    }
    memset(rgb, 0, 6);
    if (has_row && x == -1) dlq_decode_pixels(frame, y, 0, 1, rgb + 3);
    if (has_row && x == frame->width - 1) dlq_decode_pixels(frame, y, x, 1, rgb);
}

/* Adds the colour between four pixels, times 2^16. */
static inline void add_sample(const dlq_frame *frame, int32_t y, int32_t x, int32_t sums[3])
{
    const int32_t right = x >> (FRACTION_BITS - 8) & 255, down = y >> (FRACTION_BITS - 8) & 255;
    uint8_t top[6], bottom[6];
    read_pair(frame, y >> FRACTION_BITS, x >> FRACTION_BITS, top);
    read_pair(frame, (y >> FRACTION_BITS) + 1, x >> FRACTION_BITS, bottom);
    for (int c = 0; c < 3; c++) {
        int32_t above = 256 * top[c] + right * (top[c + 3] - top[c]);
        int32_t below = 256 * bottom[c] + right * (bottom[c + 3] - bottom[c]);
        sums[c] += 256 * above + down * (below - above);
    }
}

/* Where it shrinks the face, each pixel is the mean of several samples. */
static dlq_status cut_out(const dlq_frame *frame, const pose *p, int32_t side, uint8_t *rgb)
{
    const dlq_status status = dlq_check_frame(frame);
    const float scale = hypotf(p->turn.x, p->turn.y), far = 32.0f * DLQ_MAX_FRAME_SIDE;
    if (status != DLQ_OK) return status;
    if (!dlq_is_within(scale * (float)side, far) || !dlq_is_within(p->shift.x, far) ||
        !dlq_is_within(p->shift.y, far))
        return DLQ_ERROR_INPUT_RANGE;

    const int32_t n = (int32_t)fminf(fmaxf(scale + 0.6f, 1), MOST_SAMPLES), total = n * n << 16;
    const float part = 1.0f / (float)n;
    const int32_t along = (int32_t)lroundf(p->turn.x * part * ONE);
    const int32_t across = (int32_t)lroundf(p->turn.y * part * ONE);
    for (int32_t row = 0; row < side; row++) {
        const face_point first = in_frame(p, (face_point){part / 2, (float)row + part / 2});
        int32_t x = (int32_t)lroundf((first.x - 0.5f) * ONE);
        int32_t y = (int32_t)lroundf((first.y - 0.5f) * ONE);
        for (int32_t column = 0; column < side; column++, x += n * along, y += n * across) {
            int32_t sums[3] = {total / 2, total / 2, total / 2};
            for (int32_t j = 0; j < n; j++)
                for (int32_t i = 0; i < n; i++)
                    add_sample(frame, y + i * across + j * along, x + i * along - j * across, sums);
            for (int c = 0; c < 3; c++)
                *rgb++ = (uint8_t)(n == 1 ? sums[c] >> 16 : sums[c] / total);
        }
    }
    return DLQ_OK;
}

static dlq_frame frame_of(const face_crop *crop, int32_t side)
{
    return dlq_frame_of(crop->rgb, (size_t)(3 * side * side), side, side, DLQ_RGB888);
}

/* A neighbour may show at the edge of the crop. */
static const face_box *face_at(face_point centre, const face_box *faces, int count)
{
    for (int i = 0; i < count; i++) {
        const face_point own = mean_of(faces[i].landmarks);
        if (hypotf(own.x - centre.x, own.y - centre.y) < FACE_LEVEL_SIDE / 8) return &faces[i];
    }
    return NULL;
}

/* In radians. */
static float tilt_of(const face_point *landmarks)
{
    const face_point turn = pose_of(landmarks, 1, usual[0]).turn;
    return atan2f(turn.y, turn.x);
}

/* The detector's landmarks show about a third of a tilt. This adds most of the rest: all of it
 * would also magnify their noise. */
static void complete_tilt(face_point *landmarks, float shown)
{
    const float rest = fminf(fmaxf(1.3f * shown, -0.5f), 0.5f);
    const face_point middle = mean_of(landmarks);
    const pose turned = {{cosf(rest), sinf(rest)}, middle};
    for (face_point *p = landmarks; p < landmarks + FACE_LANDMARKS; p++)
        *p = in_frame(&turned, (face_point){p->x - middle.x, p->y - middle.y});
}

dlq_status face_level(dlq_context *detector, const dlq_frame *frame, face_box *face,
                      face_crop *crop)
{
    enum { MOST_FACES = 4 };
    const face_point centre = {FACE_LEVEL_SIDE / 2, FACE_LEVEL_SIDE / 2 + 6};
    const float zoom = 0.8f, small_tilt = 0.03f;
    if (!face || !crop) return DLQ_ERROR_ARGUMENT;
    const dlq_frame upright = frame_of(crop, FACE_LEVEL_SIDE);
    complete_tilt(face->landmarks, tilt_of(face->landmarks));
    for (int pass = 0; pass < MOST_LEVELLINGS; pass++) {
        const pose p = pose_of(face->landmarks, zoom, centre);
        face_box faces[MOST_FACES];
        int count;
        dlq_status status = cut_out(frame, &p, FACE_LEVEL_SIDE, crop->rgb);
        if (status == DLQ_OK)
            status = yunet_detect(detector, &upright, FACE_MIN_SCORE, faces, MOST_FACES, &count);
        if (status != DLQ_OK) return status;

        const face_box *found = face_at(centre, faces, count);
        if (!found) break;
        const float left = tilt_of(found->landmarks);
        for (int i = 0; i < FACE_LANDMARKS; i++)
            face->landmarks[i] = in_frame(&p, found->landmarks[i]);
        complete_tilt(face->landmarks, left);
        if (fabsf(left) < small_tilt) break;
    }
    return DLQ_OK;
}

dlq_status face_align(const dlq_frame *frame, const face_box *face, face_crop *crop)
{
    if (!face || !crop) return DLQ_ERROR_ARGUMENT;
    const pose p = pose_of(face->landmarks, 1, mean_of(usual));
    return cut_out(frame, &p, FACE_CROP_SIDE, crop->rgb);
}

dlq_status face_embed(dlq_context *embedder, const dlq_frame *frame, const face_box *face,
                      face_crop *crop, face_embedding *embedding)
{
    dlq_status status = embedding ? face_align(frame, face, crop) : DLQ_ERROR_ARGUMENT;
    if (status != DLQ_OK) return status;
    const dlq_frame aligned = frame_of(crop, FACE_CROP_SIDE);
    return embedder_run_image(embedder, &aligned, embedding->values);
}
