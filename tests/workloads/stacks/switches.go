// Go code that works on the system stack: in the vdso's clock, and in C.
package main

/*
#include "../work.h"
KEEP void leaf(void) { BURN(0.3); }
*/
import "C"
import "time"

//go:noinline
func readClock() {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
	}
}

//go:noinline
func callC() { C.leaf() }

func main() {
	readClock()
	callC()
}
