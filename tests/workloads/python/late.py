"""Two MPI ranks take turns to be late, in `refine`. Each prints the seconds that it waited."""
import time

from mpi4py import MPI


def refine(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(5000))


def main():
    world = MPI.COMM_WORLD
    world.Barrier()
    waited = 0
    for step in range(16):
        if step % 2 == world.rank:
            refine(0.08)
        start = time.monotonic()
        world.Barrier()
        waited += time.monotonic() - start
    print(f"{world.rank} {waited}\n", end="")


main()
