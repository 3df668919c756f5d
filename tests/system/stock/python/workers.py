"""Runs two workers with each start method, and prints their process ids."""

import multiprocessing


def task():
    pass


def work():
    for _ in range(5):
        task()


if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        workers = [multiprocessing.get_context(method).Process(target=work) for _ in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
            assert worker.exitcode == 0
            print(worker.pid)
