"""A fixed amount of work in Python and in zlib, eight calls deep. Prints the seconds that it took."""
import time
import zlib

DATA = bytes(range(256)) * 200


def descend(depth):
    if depth > 0:
        return descend(depth - 1)
    return sum(i * i % 7 for i in range(2000)) + zlib.crc32(DATA)


start = time.monotonic()
for _ in range(6000):
    descend(8)
print("work", time.monotonic() - start)
