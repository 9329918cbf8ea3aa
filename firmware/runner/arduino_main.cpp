#include "runner.h"

void setup() { runner_serve(); }

void loop() {}
