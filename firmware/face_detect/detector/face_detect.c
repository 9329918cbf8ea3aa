#include "face_detect.h"

#include <math.h>

#include "dlq_image.h"

enum { FIRST_16 = YUNET_OUTPUT_CLS_8_SIZE, FIRST_32 = FIRST_16 + YUNET_OUTPUT_CLS_16_SIZE };

static face_box decode_cell(const face_outputs *outputs, int cell, const dlq_placement *placed)
{
    int stride = cell < FIRST_16 ? 8 : cell < FIRST_32 ? 16 : 32;
    int index = cell - (cell < FIRST_16 ? 0 : cell < FIRST_32 ? FIRST_16 : FIRST_32);
    int columns = YUNET_IMAGE_WIDTH / stride;

    /* The cell's size and corner in the frame. */
    float width = (float)(stride * placed->source.width) / (float)placed->width;
    float height = (float)(stride * placed->source.height) / (float)placed->height;
    float left = (float)placed->source.x + (float)(index % columns) * width;
    float top = (float)placed->source.y + (float)(index / columns) * height;

    const float *box = outputs->bbox + 4 * cell, *point = outputs->kps + 2 * FACE_LANDMARKS * cell;
    face_box face;
    face.score = sqrtf(outputs->cls[cell]);
    face.width = expf(box[2]) * width;
    face.height = expf(box[3]) * height;
    face.x = left + box[0] * width - face.width / 2;
    face.y = top + box[1] * height - face.height / 2;
    for (int i = 0; i < FACE_LANDMARKS; i++, point += 2)
        face.landmarks[i] = (face_point){left + point[0] * width, top + point[1] * height};
    return face;
}

static float shared_length(float a, float a_length, float b, float b_length)
{
    return fmaxf(0, fminf(a + a_length, b + b_length) - fmaxf(a, b));
}

static int repeats(const face_box *face, const face_box *kept, int count)
{
    for (; count > 0; count--, kept++) {
        float both = shared_length(face->x, face->width, kept->x, kept->width) *
                     shared_length(face->y, face->height, kept->y, kept->height);
        float either = face->width * face->height + kept->width * kept->height - both;
        if (both > FACE_MAX_OVERLAP * either) return 1;
    }
    return 0;
}

static int best_cell(const float *scores)
{
    int best = 0;
    float highest = scores[0];
    for (int cell = 1; cell < FACE_CELLS; cell++)
        if (scores[cell] > highest) best = cell, highest = scores[cell];
    return best;
}

/* Taking the best cell each time needs no list of candidates, so none can overflow. */
int face_decode(face_outputs *outputs, const dlq_frame *frame, float min_score, face_box *faces,
                int capacity)
{
    const dlq_placement placed =
        dlq_place(frame, DLQ_FIT_PAD, YUNET_IMAGE_WIDTH, YUNET_IMAGE_HEIGHT);
    float *squared_scores = outputs->cls;
    for (int cell = 0; cell < FACE_CELLS; cell++) squared_scores[cell] *= outputs->obj[cell];

    int count = 0;
    while (count < capacity) {
        int cell = best_cell(squared_scores);
        if (squared_scores[cell] <= 0) break;
        face_box face = decode_cell(outputs, cell, &placed);
        if (face.score < min_score) break;
        squared_scores[cell] = 0;
        if (!repeats(&face, faces, count)) faces[count++] = face;
    }
    return count;
}

#define BY_STRIDE(values, per_cell)                                                                \
    (values), (values) + FIRST_16 *(per_cell), (values) + FIRST_32 *(per_cell)

dlq_status face_detect(dlq_context *context, face_outputs *outputs, const dlq_frame *frame,
                       float min_score, face_box *faces, int capacity, int *count)
{
    if (count) *count = 0;
    if (!outputs || !frame || !faces || !count) return DLQ_ERROR_ARGUMENT;
    dlq_status status =
        yunet_run_image(context, frame, BY_STRIDE(outputs->cls, 1), BY_STRIDE(outputs->obj, 1),
                        BY_STRIDE(outputs->bbox, 4), BY_STRIDE(outputs->kps, 2 * FACE_LANDMARKS));
    if (status == DLQ_OK) *count = face_decode(outputs, frame, min_score, faces, capacity);
    return status;
}
