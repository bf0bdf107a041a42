// A library for counts.c.
#include <candor/markers.h>

extern "C" void step() { CANDOR_REGION("step"); }
