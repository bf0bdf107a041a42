"""scenes.py SCENE: the ways in which Python runs code. The function of that name sets the scene."""
import hashlib
import sys
import threading
import time
import zlib

DATA = bytes(range(256)) * 400


def for_seconds(seconds):
    end = time.thread_time() + seconds
    return iter(lambda: time.thread_time() < end, False)


def count():
    total = 0
    for i in range(20000):
        total += i * i
    return total


def spin(seconds):
    for _ in for_seconds(seconds):
        count()


def run_threads(*targets):
    threads = [threading.Thread(target=target) for target in targets]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def with_gil():
    spin(0.5)


def also_with_gil():
    spin(0.5)


def without_gil():
    for _ in for_seconds(0.5):
        hashlib.pbkdf2_hmac("sha256", b"word", b"salt", 50000)


def threads():
    run_threads(with_gil, without_gil)


def gil():
    run_threads(with_gil, also_with_gil, nap)


def nap():
    start = time.monotonic()
    time.sleep(0.4)
    print("nap", time.monotonic() - start)  # With its wait for the GIL, which others can win many times


def in_child():
    spin(0.5)


def processes():
    import multiprocessing
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=in_child)
        child.start()
        child.join()


def produce():
    for _ in for_seconds(0.5):
        yield count()


def generators():
    for _ in produce():
        pass


async def step():
    count()


async def task():
    import asyncio
    for _ in for_seconds(0.5):
        await step()
        await asyncio.sleep(0)


def coroutines():
    import asyncio
    asyncio.run(task())


def compare(left, right):
    count()
    return left[0] - right[0]


def callbacks():
    import ctypes
    pointer = ctypes.POINTER(ctypes.c_int)
    callback = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer)(compare)
    for _ in for_seconds(0.5):
        ctypes.CDLL(None).qsort((ctypes.c_int * 50)(*range(50)), 50, 4, callback)


class Löser:
    def __init__(self):
        self.求解()

    def 求解(self):
        spin(0.5)


def names():
    Löser()


def apply(function):
    function(DATA[:20000])


def left():
    apply(zlib.crc32)


def right():
    apply(hashlib.sha1)


def fast_callers():
    """`left` and `right` have frames of one size, and take turns every few microseconds."""
    for _ in for_seconds(1):
        for _ in range(50):
            left()
            right()


def sleeper():
    work(time.sleep, 0.02)


def worker():
    work(zlib.compress, DATA)


def work(function, argument):
    function(argument)


def mostly_asleep():
    """Nearly every look at these threads finds them in `sleeper`, and all their CPU time is in `worker`."""
    def serve():
        for _ in range(100):
            worker()
            sleeper()
    run_threads(*[serve] * 16)


def descend(depth):
    return descend(depth - 1) if depth > 0 else spin(0.5)


def deep():
    sys.setrecursionlimit(10000)
    descend(3000)


def passing_functions():
    """Each function is freed after its call, and the next one takes its place."""
    for _ in for_seconds(1):
        for name, call in (("zlib_user", "zlib.adler32"), ("hash_user", "hashlib.sha1")):
            scope = {"zlib": zlib, "hashlib": hashlib, "DATA": DATA}
            exec(f"def {name}():\n  for _ in range(30): {call}(DATA)\n{name}()", scope)
            scope.clear()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
