/* Draws a square where a camera would give a picture, and asks the model what it sees. */
#include <stdio.h>

#include "shapes.h"

enum { SIDE = 64 };
static uint8_t pixels[SIDE][SIDE];

void app_main(void)
{
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            pixels[y][x] = x >= 16 && x < 48 && y >= 16 && y < 48 ? 40 : 220;

    float scores[SHAPES_OUTPUT_SCORES_SIZE];
    dlq_frame frame = dlq_frame_of(pixels, sizeof pixels, SIDE, SIDE, DLQ_GRAY);
    dlq_context context;
    dlq_status status = dlq_arena_alloc(&context, &shapes_model);
    if (status == DLQ_OK) status = shapes_run_image(&context, &frame, scores);
    dlq_arena_free(&context);

    if (status != DLQ_OK) {
        puts(dlq_status_text(status));
        return;
    }
    for (int i = 0; i < SHAPES_LABEL_COUNT; i++)
        printf("%s %d%%\n", shapes_labels[i], (int)(100 * scores[i]));
}
