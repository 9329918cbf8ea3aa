#pragma once

/* The local platform defines this for the chips that have the port. */
#ifdef STAND_IN_HAS_USB
#define SOC_USB_SERIAL_JTAG_SUPPORTED 1
#endif
