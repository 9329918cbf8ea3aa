#include "chip.h"

void setup() { chip_main(); }

void loop() {}
