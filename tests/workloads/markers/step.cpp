// A library for counts.c.
#include <candor/markers.h>

extern "C" __attribute__((visibility("default"))) void step() { CANDOR_REGION("step"); }
