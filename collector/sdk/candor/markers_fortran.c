/* The one function that markers.f90 calls, since Fortran cannot use a C header. */
#include "markers.h"

void candor_emit_for_fortran(int kind, const char* name, double value) { candor_emit(kind, name, value); }
