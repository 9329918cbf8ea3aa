/* The module `dlq`. */
#include "model.h"
#include "py/objexcept.h"

MP_DEFINE_EXCEPTION(DlqError, Exception)

static const mp_rom_map_elem_t globals_table[] = {
    {MP_ROM_QSTR(MP_QSTR___name__), MP_ROM_QSTR(MP_QSTR_dlq)},
    {MP_ROM_QSTR(MP_QSTR_Model), MP_ROM_PTR(&dlq_model_type)},
    {MP_ROM_QSTR(MP_QSTR_DlqError), MP_ROM_PTR(&mp_type_DlqError)},
    {MP_ROM_QSTR(MP_QSTR_RGB565), MP_ROM_INT(DLQ_RGB565)},
    {MP_ROM_QSTR(MP_QSTR_RGB565_LE), MP_ROM_INT(DLQ_RGB565_LE)},
    {MP_ROM_QSTR(MP_QSTR_RGB888), MP_ROM_INT(DLQ_RGB888)},
    {MP_ROM_QSTR(MP_QSTR_BGR888), MP_ROM_INT(DLQ_BGR888)},
    {MP_ROM_QSTR(MP_QSTR_YUV422), MP_ROM_INT(DLQ_YUV422)},
    {MP_ROM_QSTR(MP_QSTR_GRAY), MP_ROM_INT(DLQ_GRAY)},
};
static MP_DEFINE_CONST_DICT(globals, globals_table);

const mp_obj_module_t dlq_module = {{&mp_type_module}, (mp_obj_dict_t *)&globals};

MP_REGISTER_MODULE(MP_QSTR_dlq, dlq_module);
