/* Include this where a framework's own digits.h would hide the model's. Generated: do not edit. */
#include "digits.h"
