/* It has the symbols of a Python 3.99. */
#include "work.h"

const unsigned long Py_Version = 0x036300f0;

KEEP void PyEval_EvalCode(void) { BURN(0.2); }

int main(void) { PyEval_EvalCode(); }
