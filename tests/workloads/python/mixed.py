"""mixed.py [MILLISECONDS [SECONDS]]: functions that spend their time in the interpreter, in zlib and in hashlib.

A round of calls takes about MILLISECONDS (default 60), and all take SECONDS (default 6). Prints the CPU seconds that
each really took.
"""
import hashlib
import os
import sys
import time
import zlib

DATA = os.urandom(2000)


def assemble(until):
    while time.thread_time() < until:
        sum([i * i % 7 for i in range(500)])


def compress(until):
    while time.thread_time() < until:
        zlib.compress(DATA, 9)


def digest(until):
    while time.thread_time() < until:
        hashlib.sha3_512(DATA * 5).digest()


def main():
    length = float(sys.argv[1]) / 1000 if len(sys.argv) > 1 else 0.06
    duration = float(sys.argv[2]) if len(sys.argv) > 2 else 6
    parts = {assemble: 0.5, compress: 0.3, digest: 0.2}
    spent = dict.fromkeys(parts, 0.0)
    while sum(spent.values()) < duration:
        for part, share in parts.items():
            start = time.thread_time()
            part(start + share * length)
            spent[part] += time.thread_time() - start
    for part, seconds in spent.items():
        print(part.__name__, seconds)


main()
