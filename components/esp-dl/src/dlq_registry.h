/* The Arduino IDE looks for headers only here. */
#include "../include/dlq_registry.h"
