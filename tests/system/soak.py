"""soak.py MINUTES [SEED]: kills programs and collectors at random; nothing may be lost."""

import random
import sys
import tempfile
import time
from pathlib import Path

from core import WITHOUT_RSEQ, Stress, verify
from harness import Session, corering, wait_until


def one_round(session, chance, steps):
    """Returns the number of events that were checked."""
    config = (f"rings: {{size: {chance.choice(['4KiB', '64KiB', '8MiB'])}, wait_timeout: 60s, "
              f"clock: {chance.choice(['auto', 'monotonic'])}}}\n"
              f"output: {{rotate_size: {chance.choice(['256KiB', '1GiB'])}, "
              f"compression_threads: {chance.choice([0, 0, 1, 3])}, "
              f"writer: {chance.choice(['auto', 'pwrite'])}}}")
    programs, running = [], []
    session.start(config)
    for _ in range(steps):
        time.sleep(chance.random() * 0.02)
        action = chance.random()
        if action < 0.5:
            end = chance.choice([session.kill, session.kill, session.stop])
            if end == session.stop:
                # It removes a segment that nobody has, and a program still starting runs untraced.
                wait_until(lambda: all(program.total() for program in running), "first events")
            end()
            session.start(config)
        elif len(running) < 3 and action < 0.8:
            env = dict(session.env, **chance.choice([{}, WITHOUT_RSEQ]))
            programs.append(Stress(session, chance.randint(1, 6), chance.choice([0, 500]),
                                   f"progress{len(programs)}", env=env))
            running.append(programs[-1])
        elif running:
            running.pop(chance.randrange(len(running))).kill()
    session.kill()
    for program in running:
        program.kill()
    corering("recover", "-s", session.name)
    tallies = verify(session.trace)
    for program in programs:
        program.assert_nothing_lost(tallies)
    return sum(tally.recorded for tally in tallies.values())


def main():
    deadline = time.monotonic() + 60 * float(sys.argv[1])
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else random.randrange(10**6)
    while time.monotonic() < deadline:
        with tempfile.TemporaryDirectory() as folder:
            session = Session(Path(folder))
            try:
                print(f"seed {seed}: ", end="", flush=True)
                print(one_round(session, random.Random(seed), 60), "events, each exactly once")
            finally:
                session.close()
        seed += 1


if __name__ == "__main__":
    main()
