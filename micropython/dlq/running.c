/* A model's calls. After its first time, each allocates only for a detection or an error. */
#include <string.h>

#include "model.h"
#include "py/binary.h"
#include "py/objtuple.h"

static bool holds_bytes(const mp_buffer_info_t *buffer)
{
    return buffer->typecode == 'B' || buffer->typecode == BYTEARRAY_TYPECODE;
}

static bool lies_in_an_output(const model_object *self, const void *start)
{
    for (int32_t i = 0; i < self->facts.output_count; i++)
        if ((uintptr_t)start - (uintptr_t)self->outputs[i] <
            dlq_output(&self->model, i).size * sizeof(float))
            return true;
    return false;
}

/* Plain bytes are taken for packed floats. Other arrays are converted. */
static const float *floats_of(model_object *self, int32_t number, mp_obj_t given)
{
    const dlq_array input = dlq_input(&self->model, number);
    mp_buffer_info_t buffer;
    if (mp_obj_is_str(given) || !mp_get_buffer(given, &buffer, MP_BUFFER_READ))
        mp_raise_TypeError(MP_ERROR_TEXT("an input must be a buffer, such as array('f')"));
    const bool is_float = holds_bytes(&buffer) || buffer.typecode == 'f';
    const size_t item = is_float ? sizeof(float) : mp_binary_get_size('@', buffer.typecode, NULL);
    if (buffer.len != input.size * item)
        mp_raise_msg_varg(&mp_type_ValueError,
                          MP_ERROR_TEXT("input %s takes %d values of %d bytes, not %d bytes"),
                          input.name, (int)input.size, (int)item, (int)buffer.len);
    if (is_float && (uintptr_t)buffer.buf % 4 == 0 && !lies_in_an_output(self, buffer.buf))
        return buffer.buf;

    if (!self->converted[number]) self->converted[number] = m_new(float, input.size);
    float *values = self->converted[number];
    if (is_float) return memcpy(values, buffer.buf, buffer.len);
    for (size_t i = 0; i < input.size; i++)
        values[i] =
            buffer.typecode == 'd' /* which as an object would be allocated */
                ? (float)((const double *)buffer.buf)[i]
                : mp_obj_get_float_to_f(mp_binary_get_val_array(buffer.typecode, buffer.buf, i));
    return values;
}

static mp_obj_t run(model_object *self, const dlq_frame *frame, size_t count, const mp_obj_t *given)
{
    const int32_t needed = self->facts.input_count - !!frame;
    if (count != (size_t)needed)
        mp_raise_msg_varg(&mp_type_ValueError, MP_ERROR_TEXT("the model takes %d arrays, not %d"),
                          (int)needed, (int)count);
    dlq_py_make_outputs(self);
    const float *inputs[self->facts.input_count];
    for (int32_t i = 0; i < self->facts.input_count; i++)
        inputs[i] = frame && i == self->facts.image_input ? NULL : floats_of(self, i, *given++);
    dlq_py_begin(self);
    dlq_py_end(self, dlq_run(&self->model, &self->context, frame, inputs, self->outputs));
    return self->results;
}

static mp_obj_t model_run(size_t n_args, const mp_obj_t *args)
{
    return run(dlq_py_model(args[0]), NULL, n_args - 1, args + 1);
}
MP_DEFINE_CONST_FUN_OBJ_VAR(dlq_py_run_obj, 1, model_run);

static int32_t side_of(mp_obj_t number)
{
    const mp_int_t side = mp_obj_get_int(number);
    return side == (int32_t)side ? (int32_t)side : -1;
}

/* Parses the arguments of a call for frames. `extra` gets its one other keyword, or None. */
static dlq_frame frame_of(size_t n_args, const mp_obj_t *all, mp_map_t *keywords, qstr keyword,
                          mp_obj_t *extra)
{
    enum { PIXELS, WIDTH, HEIGHT, FORMAT, CROP, EXTRA, COUNT };
    const mp_arg_t allowed[] = {
        {MP_QSTR_pixels, MP_ARG_REQUIRED | MP_ARG_OBJ, {.u_obj = MP_OBJ_NULL}},
        {MP_QSTR_width, MP_ARG_REQUIRED | MP_ARG_OBJ, {.u_obj = MP_OBJ_NULL}},
        {MP_QSTR_height, MP_ARG_REQUIRED | MP_ARG_OBJ, {.u_obj = MP_OBJ_NULL}},
        {MP_QSTR_format, MP_ARG_REQUIRED | MP_ARG_OBJ, {.u_obj = MP_OBJ_NULL}},
        {MP_QSTR_crop, MP_ARG_OBJ, {.u_obj = mp_const_none}},
        {keyword, MP_ARG_KW_ONLY | MP_ARG_OBJ, {.u_obj = mp_const_none}},
    };
    mp_arg_val_t args[COUNT];
    mp_arg_parse_all(n_args - 1, all + 1, keywords, COUNT, allowed, args);
    *extra = args[EXTRA].u_obj;
    dlq_frame frame = dlq_frame_of(NULL, 0, side_of(args[WIDTH].u_obj), side_of(args[HEIGHT].u_obj),
                                   (dlq_pixel_format)side_of(args[FORMAT].u_obj));
    if (args[CROP].u_obj != mp_const_none) {
        mp_obj_t *crop;
        mp_obj_get_array_fixed_n(args[CROP].u_obj, 4, &crop);
        frame.crop =
            (dlq_rect){side_of(crop[0]), side_of(crop[1]), side_of(crop[2]), side_of(crop[3])};
    }
    mp_buffer_info_t pixels;
    mp_get_buffer_raise(args[PIXELS].u_obj, &pixels, MP_BUFFER_READ);
    frame.pixels = pixels.len ? pixels.buf : (const uint8_t *)"", frame.bytes = pixels.len;
    return frame;
}

static mp_obj_t model_run_image(size_t n_args, const mp_obj_t *args, mp_map_t *keywords)
{
    mp_obj_t others, *arrays = NULL;
    const dlq_frame frame = frame_of(n_args, args, keywords, MP_QSTR_others, &others);
    model_object *self = dlq_py_model(args[0]);
    if (self->facts.image_input < 0)
        mp_raise_msg(&mp_type_DlqError, MP_ERROR_TEXT("this model takes no picture"));
    size_t count = 0;
    if (others != mp_const_none) mp_obj_get_array(others, &count, &arrays);
    return run(self, &frame, count, arrays);
}
MP_DEFINE_CONST_FUN_OBJ_KW(dlq_py_run_image_obj, 1, model_run_image);

static mp_obj_t model_detect(size_t n_args, const mp_obj_t *args, mp_map_t *keywords)
{
    mp_obj_t given;
    const dlq_frame frame = frame_of(n_args, args, keywords, MP_QSTR_min_score, &given);
    model_object *self = dlq_py_model(args[0]);
    if (!self->facts.class_count)
        mp_raise_msg(&mp_type_DlqError, MP_ERROR_TEXT("this model gives no boxes"));
    const float least =
        given == mp_const_none ? self->facts.threshold : mp_obj_get_float_to_f(given);
    if (!(least >= 0 && least <= 1)) mp_raise_ValueError(MP_ERROR_TEXT("min_score must be 0 to 1"));
    if (!self->boxes) {
        self->landmarks = m_new(dlq_point, self->box_capacity * self->facts.landmark_count);
        self->boxes = m_new(dlq_box, self->box_capacity);
    }
    dlq_py_begin(self);
    dlq_py_end(self, dlq_detect(&self->model, &self->context, &frame, least, self->boxes,
                                self->landmarks, self->box_capacity, &self->box_count));
    return MP_OBJ_NEW_SMALL_INT(self->box_count);
}
MP_DEFINE_CONST_FUN_OBJ_KW(dlq_py_detect_obj, 1, model_detect);

static mp_obj_t tuple_of(const float *values, size_t count)
{
    mp_obj_tuple_t *tuple = MP_OBJ_TO_PTR(mp_obj_new_tuple(count, NULL));
    for (size_t i = 0; i < count; i++) tuple->items[i] = mp_obj_new_float_from_f(values[i]);
    return MP_OBJ_FROM_PTR(tuple);
}

static mp_obj_t model_box(mp_obj_t self_in, mp_obj_t index)
{
    static const qstr fields[] = {MP_QSTR_score, MP_QSTR_box, MP_QSTR_landmarks, MP_QSTR_number,
                                  MP_QSTR_label};
    const model_object *self = dlq_py_model(self_in);
    const size_t at = mp_get_index(self->base.type, self->box_count, index, false);
    const dlq_box box = self->boxes[at];
    const int32_t points = self->facts.landmark_count;
    mp_obj_tuple_t *landmarks = MP_OBJ_TO_PTR(mp_obj_new_tuple(points, NULL));
    for (int32_t i = 0; i < points; i++) {
        const dlq_point point = self->landmarks[at * points + i];
        landmarks->items[i] = tuple_of((const float[]){point.x, point.y}, 2);
    }
    const mp_obj_t number = MP_OBJ_NEW_SMALL_INT(box.class_number);
    const mp_obj_t items[] = {mp_obj_new_float_from_f(box.score),
                              tuple_of((const float[]){box.x, box.y, box.width, box.height}, 4),
                              MP_OBJ_FROM_PTR(landmarks), number,
                              self->facts.label_count
                                  ? dlq_py_text(dlq_label(&self->model, box.class_number))
                                  : mp_call_function_1(MP_OBJ_FROM_PTR(&mp_type_str), number)};
    return mp_obj_new_attrtuple(fields, MP_ARRAY_SIZE(fields), items);
}
MP_DEFINE_CONST_FUN_OBJ_2(dlq_py_box_obj, model_box);

typedef struct {
    model_object *model;
    mp_obj_t detections;
    void *exception;
} hearing;

static void add_detection(hearing *h, const dlq_heard *heard)
{
    static const qstr fields[] = {MP_QSTR_seconds, MP_QSTR_number, MP_QSTR_label, MP_QSTR_score};
    const mp_obj_t items[] = {
        mp_obj_new_float((mp_float_t)heard->samples / (mp_float_t)h->model->facts.sample_rate),
        MP_OBJ_NEW_SMALL_INT(heard->detected),
        dlq_py_text(dlq_sound_name(&h->model->model, heard->detected)),
        mp_obj_new_float_from_f(heard->score)};
    const mp_obj_t detection = mp_obj_new_attrtuple(fields, MP_ARRAY_SIZE(fields), items);
    h->detections = mp_binary_op(MP_BINARY_OP_ADD, h->detections, mp_obj_new_tuple(1, &detection));
}

static void take_step(void *user, const dlq_heard *heard)
{
    hearing *h = user;
    const float *next = heard->outputs;
    for (int32_t i = 0; i < h->model->facts.output_count; i++) {
        const size_t size = dlq_output(&h->model->model, i).size;
        memcpy(h->model->outputs[i], next, size * sizeof *next), next += size;
    }
    if (heard->detected < 0) return;
    nlr_buf_t failure; /* a MemoryError must not jump out of dlq in the middle of a step */
    if (nlr_push(&failure))
        h->exception = failure.ret_val;
    else
        add_detection(h, heard), nlr_pop();
}

static mp_obj_t model_listen(size_t n_args, const mp_obj_t *all, mp_map_t *keywords)
{
    enum { PCM, THRESHOLD, COUNT };
    static const mp_arg_t allowed[] = {
        {MP_QSTR_pcm, MP_ARG_REQUIRED | MP_ARG_OBJ, {.u_obj = MP_OBJ_NULL}},
        {MP_QSTR_threshold, MP_ARG_KW_ONLY | MP_ARG_OBJ, {.u_rom_obj = MP_ROM_NONE}},
    };
    mp_arg_val_t args[COUNT];
    mp_arg_parse_all(n_args - 1, all + 1, keywords, COUNT, allowed, args);
    model_object *self = dlq_py_model(all[0]);
    if (!self->facts.sample_rate)
        mp_raise_msg(&mp_type_DlqError, MP_ERROR_TEXT("this model takes no sound"));
    const bool has_threshold = args[THRESHOLD].u_obj != mp_const_none;
    const float threshold = has_threshold ? mp_obj_get_float_to_f(args[THRESHOLD].u_obj) : 0;
    if (has_threshold && !(threshold > 0))
        mp_raise_ValueError(MP_ERROR_TEXT("threshold must be above 0"));
    mp_buffer_info_t pcm;
    mp_get_buffer_raise(args[PCM].u_obj, &pcm, MP_BUFFER_READ);
    if (pcm.len % 2 || !(holds_bytes(&pcm) || pcm.typecode == 'h'))
        mp_raise_ValueError(MP_ERROR_TEXT("sound must be 16-bit samples, as bytes or array('h')"));

    dlq_py_make_outputs(self);
    dlq_listener *listener = &self->listener;
    if (!listener->memory) listener->memory = m_new0(uint8_t, self->facts.listener_bytes);
    listener->model = &self->model, listener->context = &self->context;
    listener->bytes = self->facts.listener_bytes, listener->threshold = threshold;
    hearing h = {self, mp_const_empty_tuple, NULL};
    dlq_status status = DLQ_OK;
    int16_t piece[128]; /* a slice of bytes may lie at an odd address */
    dlq_py_begin(self);
    for (size_t at = 0; at < pcm.len; at += sizeof piece) {
        const size_t bytes = MIN(sizeof piece, pcm.len - at);
        memcpy(piece, (const uint8_t *)pcm.buf + at, bytes);
        const dlq_status last = dlq_listen(listener, 1, piece, bytes / 2, take_step, &h);
        if (status == DLQ_OK) status = last;
    }
    dlq_py_end(self, status);
    if (h.exception) nlr_jump(h.exception);
    return h.detections;
}
MP_DEFINE_CONST_FUN_OBJ_KW(dlq_py_listen_obj, 1, model_listen);
