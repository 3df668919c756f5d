"""Each way into and out of a Python function, a known number of times."""

import asyncio
import gc
import threading


class Solver:
    class Grid:
        def __getitem__(self, index):
            return index

    def step(self):  # line: step .
        def inner():
            return (lambda: 1)()
        return inner()


def numbers():
    try:
        yield 1
        yield 2
        yield 3
    except KeyError:
        yield 4


def fail(depth):
    if depth:
        fail(depth - 1)
    raise ValueError


async def ticker():
    for _ in range(3):
        await asyncio.sleep(0)


async def both():
    await asyncio.gather(ticker(), ticker())


def in_thread():
    Solver().step()


def collect():
    gc.collect()
    for _ in range(10):
        ring = []
        ring.append(ring)
    del ring
    return gc.collect()


def größe():
    pass


def main():
    grid = Solver.Grid()
    print(sum([grid[i] for i in range(1000)]), list(numbers()))
    thrown = numbers()
    next(thrown)
    print(thrown.throw(KeyError), list(thrown))
    try:
        fail(4)
    except ValueError:
        pass
    asyncio.run(both())
    threads = [threading.Thread(target=in_thread) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for i in range(200):  # Each is freed, and the next takes its address.
        scope = {}
        exec(f"def made_{i}(): pass", scope)
        scope.pop(f"made_{i}")()
    größe()
    print(collect())


main()
