/* MicroPython's dlq.Model. docs/micropython.md is the guide. */
#ifndef DLQ_MICROPYTHON_MODEL_H
#define DLQ_MICROPYTHON_MODEL_H

#include "dlq_audio.h"
#include "dlq_detect.h"
#include "py/runtime.h"

/* The collector keeps a block only for a pointer to its start, so each block has one here. */
typedef struct {
    mp_obj_base_t base;
    dlq_model model;
    dlq_facts facts;
    dlq_context context; /* its arena is outside the collector's heap, in internal RAM if it fits */
    void *file_block;
    float **converted; /* for each input, once one could not be read where it lay */
    float **outputs;
    mp_obj_t results; /* a view of each output, by name */
    dlq_listener listener;
    dlq_box *boxes;
    dlq_point *landmarks;
    int box_capacity, box_count;
    bool is_busy;
} model_object;

extern const mp_obj_type_t dlq_model_type, mp_type_DlqError;

/* Raises an exception unless the model is open. */
model_object *dlq_py_model(mp_obj_t self);
void dlq_py_check(const model_object *self, dlq_status status);
mp_obj_t dlq_py_text(const char *text);

/* A detector's can be large, so they wait for the first call that writes them. */
void dlq_py_make_outputs(model_object *self);

/* Around a call to dlq, between which nothing may raise. The second checks the status. */
void dlq_py_begin(model_object *self);
void dlq_py_end(model_object *self, dlq_status status);

MP_DECLARE_CONST_FUN_OBJ_VAR(dlq_py_run_obj);
MP_DECLARE_CONST_FUN_OBJ_KW(dlq_py_run_image_obj);
MP_DECLARE_CONST_FUN_OBJ_KW(dlq_py_detect_obj);
MP_DECLARE_CONST_FUN_OBJ_2(dlq_py_box_obj);
MP_DECLARE_CONST_FUN_OBJ_KW(dlq_py_listen_obj);

#endif
