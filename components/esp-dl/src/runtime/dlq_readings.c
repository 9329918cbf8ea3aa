#include <string.h>

#include "dlq_model.h"

int dlq_add_reading(const dlq_model *model, float *values, int32_t *count, const float *reading)
{
    if (!model || !model->file || !model->file->readings.window || !values || !count || !reading)
        return 0;
    const dlq_readings *how = &model->file->readings;
    if (*count >= how->window) { /* below 0, it skips readings */
        if (how->hop < how->window) {
            const int32_t dropped = how->hop * how->time_step;
            memmove(values, values + dropped,
                    (size_t)(how->window * how->feature_count - dropped) * sizeof *values);
        }
        *count = how->window - how->hop;
    }
    for (int32_t i = 0; *count >= 0 && i < how->feature_count; i++)
        values[*count * how->time_step + i * how->feature_step] = reading[i];
    return ++*count == how->window;
}
