/* Opens a model, describes it and closes it. */
#include "model.h"

#include <math.h>
#include <string.h>

#include "py/builtin.h"
#include "py/gc.h"
#include "py/mphal.h"
#include "py/stream.h"

static void refuse(const char *cause)
{
    mp_raise_msg_varg(&mp_type_DlqError, MP_ERROR_TEXT("%s"), cause);
}

model_object *dlq_py_model(mp_obj_t self_in)
{
    model_object *self = MP_OBJ_TO_PTR(self_in);
    if (!self->model.file) refuse("the model is closed");
    return self;
}

void dlq_py_check(const model_object *self, dlq_status status)
{
    if (status == DLQ_OK) return;
    const char *layer = status == DLQ_ERROR_SATURATED ? self->context.saturated_layer_name : NULL;
    mp_raise_msg_varg(status == DLQ_ERROR_NO_MEMORY ? &mp_type_MemoryError : &mp_type_DlqError,
                      MP_ERROR_TEXT("%s%s%s"), dlq_status_text(status), layer ? ", in layer " : "",
                      layer ? layer : "");
}

mp_obj_t dlq_py_text(const char *text) { return mp_obj_new_str(text, strlen(text)); }

static void forget_results(model_object *self)
{
    self->box_count = 0;
    for (int32_t i = 0; self->outputs && i < self->facts.output_count; i++)
        for (size_t left = dlq_output(&self->model, i).size; left--;) self->outputs[i][left] = NAN;
}

/* The unix port's threads run side by side, and a context serves one at a time. */
void dlq_py_begin(model_object *self)
{
    const mp_uint_t state = MICROPY_BEGIN_ATOMIC_SECTION();
    const bool was_busy = self->is_busy;
    self->is_busy = true;
    MICROPY_END_ATOMIC_SECTION(state);
    if (was_busy) refuse("another thread is using the model");
}

void dlq_py_end(model_object *self, dlq_status status)
{
    if (status != DLQ_OK) forget_results(self);
    self->is_busy = false;
    dlq_py_check(self, status);
}

void dlq_py_make_outputs(model_object *self)
{
    if (self->outputs) return;
    float **outputs = m_new(float *, self->facts.output_count);
    const mp_obj_t results = mp_obj_new_dict(self->facts.output_count);
    for (int32_t i = 0; i < self->facts.output_count; i++) {
        const dlq_array output = dlq_output(&self->model, i);
        outputs[i] = m_new(float, output.size);
        const mp_obj_t name = MP_OBJ_NEW_QSTR(qstr_from_str(output.name));
        mp_obj_dict_store(results, name, mp_obj_new_memoryview('f', output.size, outputs[i]));
    }
    self->outputs = outputs, self->results = results;
    forget_results(self);
}

static void *aligned_block(size_t bytes, void **block)
{
    uint8_t *start = *block = m_new(uint8_t, bytes + DLQ_FILE_ALIGNMENT - 1);
    return start + -(uintptr_t)start % DLQ_FILE_ALIGNMENT;
}

static void read_file(model_object *self, mp_obj_t path, mp_buffer_info_t *content)
{
    const mp_obj_t file = mp_call_function_2(MP_OBJ_FROM_PTR(&mp_builtin_open_obj), path,
                                             MP_OBJ_NEW_QSTR(MP_QSTR_rb));
    nlr_buf_t failure;
    if (nlr_push(&failure)) {
        mp_stream_close(file);
        nlr_jump(failure.ret_val);
    }
    int error = 0;
    const mp_off_t size = mp_stream_seek(file, 0, MP_SEEK_END, &error);
    if (size < 0 || mp_stream_seek(file, 0, MP_SEEK_SET, &error) < 0) mp_raise_OSError(error);
    content->buf = aligned_block(size, &self->file_block);
    content->len = mp_stream_read_exactly(file, content->buf, size, &error);
    if (error) mp_raise_OSError(error);
    nlr_pop();
    mp_stream_close(file);
}

static void open_model(model_object *self, mp_obj_t source)
{
    mp_buffer_info_t content;
    if (mp_obj_is_str(source)) {
        read_file(self, source, &content);
    } else {
        const bool may_change = mp_get_buffer(source, &content, MP_BUFFER_WRITE);
        mp_get_buffer_raise(source, &content, MP_BUFFER_READ);
        self->file_block = MP_OBJ_TO_PTR(source);
        if (may_change || !content.len || (uintptr_t)content.buf % DLQ_FILE_ALIGNMENT)
            content.buf =
                memcpy(aligned_block(content.len, &self->file_block), content.buf, content.len);
    }
    if (dlq_open(&self->model, content.buf, content.len) != DLQ_OK) refuse(self->model.error);
    self->facts = dlq_describe(&self->model);
}

static mp_obj_t model_close(mp_obj_t self_in)
{
    model_object *self = MP_OBJ_TO_PTR(self_in);
    dlq_py_begin(self);
    dlq_helper_destroy(self->context.helper);
    dlq_arena_free(&self->context);
    *self = (model_object){.base = self->base};
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_1(close_obj, model_close);

static dlq_status start(model_object *self, mp_int_t cores)
{
    dlq_status status = dlq_arena_alloc(&self->context, &self->model);
    if (status == DLQ_ERROR_NO_MEMORY) { /* models that were dropped may hold it */
        gc_collect();
        status = dlq_arena_alloc(&self->context, &self->model);
    }
    if (status != DLQ_OK) return status;
    self->context.helper = cores > 1 ? dlq_helper_create() : NULL;
    return dlq_self_test_with(&self->model, &self->context);
}

static mp_obj_t model_make_new(const mp_obj_type_t *type, size_t n_args, size_t n_kw,
                               const mp_obj_t *all)
{
    enum { SOURCE, CORES, MOST_BOXES, COUNT };
    static const mp_arg_t allowed[] = {
        {MP_QSTR_source, MP_ARG_REQUIRED | MP_ARG_OBJ, {.u_obj = MP_OBJ_NULL}},
        {MP_QSTR_cores, MP_ARG_KW_ONLY | MP_ARG_INT, {.u_int = 2}},
        {MP_QSTR_most_boxes, MP_ARG_KW_ONLY | MP_ARG_INT, {.u_int = 100}},
    };
    mp_arg_val_t args[COUNT];
    mp_arg_parse_all_kw_array(n_args, n_kw, all, COUNT, allowed, args);
    if (args[CORES].u_int != 1 && args[CORES].u_int != 2)
        mp_raise_ValueError(MP_ERROR_TEXT("cores must be 1 or 2"));
    if (args[MOST_BOXES].u_int < 1 || args[MOST_BOXES].u_int > DLQ_MOST_CANDIDATES)
        mp_raise_msg_varg(&mp_type_ValueError, MP_ERROR_TEXT("most_boxes must be 1 to %d"),
                          DLQ_MOST_CANDIDATES);

    model_object *self = mp_obj_malloc_with_finaliser(model_object, type);
    *self = (model_object){.base = {type}, .box_capacity = args[MOST_BOXES].u_int};
    open_model(self, args[SOURCE].u_obj);
    dlq_py_check(self, start(self, args[CORES].u_int));
    self->converted = m_new0(float *, self->facts.input_count);
    return MP_OBJ_FROM_PTR(self);
}

static mp_obj_t model_reset(mp_obj_t self_in)
{
    model_object *self = dlq_py_model(self_in);
    dlq_py_begin(self);
    if (self->listener.memory) memset(self->listener.memory, 0, self->listener.bytes);
    forget_results(self);
    dlq_py_end(self, dlq_reset(&self->model, &self->context));
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_1(reset_obj, model_reset);

static mp_obj_t names(const dlq_model *model, int32_t count,
                      const char *name(const dlq_model *, int32_t))
{
    mp_obj_tuple_t *all = MP_OBJ_TO_PTR(mp_obj_new_tuple(count, NULL));
    for (int32_t i = 0; i < count; i++) all->items[i] = dlq_py_text(name(model, i));
    return MP_OBJ_FROM_PTR(all);
}

static mp_obj_t shapes(const dlq_model *model, int32_t count,
                       dlq_array describe(const dlq_model *, int32_t))
{
    mp_obj_tuple_t *all = MP_OBJ_TO_PTR(mp_obj_new_tuple(count, NULL));
    for (int32_t i = 0; i < count; i++) {
        const dlq_array array = describe(model, i);
        mp_obj_tuple_t *shape = MP_OBJ_TO_PTR(mp_obj_new_tuple(array.rank, NULL));
        for (int32_t axis = 0; axis < array.rank; axis++)
            shape->items[axis] = MP_OBJ_NEW_SMALL_INT(array.shape[axis]);
        const mp_obj_t pair[] = {dlq_py_text(array.name), MP_OBJ_FROM_PTR(shape)};
        all->items[i] = mp_obj_new_tuple(2, pair);
    }
    return MP_OBJ_FROM_PTR(all);
}

static void model_attr(mp_obj_t self_in, qstr name, mp_obj_t *found)
{
    const model_object *self = MP_OBJ_TO_PTR(self_in);
    const dlq_model *model = &self->model;
    if (found[0] != MP_OBJ_NULL) return; /* nothing can be set */
    if (name == MP_QSTR_labels)
        found[0] = names(model, self->facts.label_count, dlq_label);
    else if (name == MP_QSTR_inputs)
        found[0] = shapes(model, self->facts.input_count, dlq_input);
    else if (name == MP_QSTR_outputs)
        found[0] = shapes(model, self->facts.output_count, dlq_output);
    else if (name == MP_QSTR_sample_rate)
        found[0] = MP_OBJ_NEW_SMALL_INT(self->facts.sample_rate);
    else if (name == MP_QSTR_results)
        found[0] = self->results ? self->results : mp_const_none;
    else
        found[1] = MP_OBJ_SENTINEL; /* look among the methods */
}

static const mp_rom_map_elem_t methods_table[] = {
    {MP_ROM_QSTR(MP_QSTR_run), MP_ROM_PTR(&dlq_py_run_obj)},
    {MP_ROM_QSTR(MP_QSTR_run_image), MP_ROM_PTR(&dlq_py_run_image_obj)},
    {MP_ROM_QSTR(MP_QSTR_detect), MP_ROM_PTR(&dlq_py_detect_obj)},
    {MP_ROM_QSTR(MP_QSTR_box), MP_ROM_PTR(&dlq_py_box_obj)},
    {MP_ROM_QSTR(MP_QSTR_listen), MP_ROM_PTR(&dlq_py_listen_obj)},
    {MP_ROM_QSTR(MP_QSTR_reset), MP_ROM_PTR(&reset_obj)},
    {MP_ROM_QSTR(MP_QSTR_close), MP_ROM_PTR(&close_obj)},
    {MP_ROM_QSTR(MP_QSTR___del__), MP_ROM_PTR(&close_obj)},
};
static MP_DEFINE_CONST_DICT(methods, methods_table);

MP_DEFINE_CONST_OBJ_TYPE(dlq_model_type, MP_QSTR_Model, MP_TYPE_FLAG_NONE, make_new, model_make_new,
                         attr, model_attr, locals_dict, &methods);
