"""Recurses as far as an untraced interpreter can, which from Python 3.11 on takes no C stack."""

import sys
import threading


def down(depth):
    return depth and 1 + down(depth - 1)


def afterwards():
    pass


def dive():
    print(down(100_000 if sys.version_info >= (3, 11) else 100))
    afterwards()


try:
    down(-1)
except RecursionError:
    print("limited")
sys.setrecursionlimit(200_000)
dive()
threading.stack_size(256 << 10)
thread = threading.Thread(target=dive)
thread.start()
thread.join()
