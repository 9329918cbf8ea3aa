/* The Arduino IDE looks for headers only here. */
#include "../include/dl_lib_matrix3dq.h"
