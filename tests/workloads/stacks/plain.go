// The same calls as plain.c, in a goroutine.
package main

import "time"

var sink uint64

//go:noinline
func leaf() {
	for end := time.Now().Add(400 * time.Millisecond); time.Now().Before(end); {
		for i := uint64(0); i < 1000000; i++ {
			sink = sink*31 + i
		}
	}
}

//go:noinline
func outer() { leaf() }

func main() { outer() }
