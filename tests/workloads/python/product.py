"""Multiplies matrices for two seconds, with other NumPy calls in between."""
import time

import numpy

a = numpy.ones((1200, 1200))
b = a + 1


def product():
    return a @ b


def main():
    end = time.monotonic() + 2
    while time.monotonic() < end:
        numpy.sort(product()[:200])


main()
