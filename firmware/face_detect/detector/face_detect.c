#include "face_detect.h"

dlq_status face_detect(dlq_context *context, face_outputs *outputs, const dlq_frame *frame,
                       float min_score, face_box *faces, int capacity, int *count)
{
    (void)outputs;
    return yunet_detect(context, frame, min_score, faces, capacity, count);
}
