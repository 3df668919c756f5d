"""Plants causes of slowness in programs, and checks that corering finds them.

`build` makes the programs in CORPUS, `record` runs those that have no unspoiled trace yet, and
`judge` reads the traces, which may come from another build. `all` does the three in turn.
`quick` takes a few programs, and fails only if corering is wrong about one of them every time.
"""

import argparse
import fnmatch
import os
import shutil
import sys
import time
from pathlib import Path

import judging
import plans
import recording

BUILD = Path(os.environ.get("CORERING_BUILD", Path(__file__).resolve().parents[2] / "build"))
CORERING = BUILD.resolve() / "bin/corering"
QUICK = ["imbalance-03", "imbalance-04", "imbalance-06", "late-sender-00", "lock-01",
         "preempted-00"]
QUICK_SECONDS, QUICK_CHANCES = 45, 3


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["all", "build", "record", "judge", "quick"])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("only", nargs="*", default=["*"], help="globs for names, such as 'lock-*'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--planted", type=int, default=100, help="programs with a cause")
    parser.add_argument("--healthy", type=int, default=100, help="programs without one")
    parser.add_argument("--attempts", type=int, default=4, help="runs until one is not spoiled")
    parser.add_argument("--twice", type=int, default=4, metavar="N",
                        help="run every Nth program twice, for `corering diff`")
    parser.add_argument("--seconds", type=float, default=float("inf"),
                        help="start no recording after this time")
    parser.add_argument("--wrong", action="store_true", help="list only wrong answers, in full")
    return parser.parse_intermixed_args()


def is_chosen(name: str, options: argparse.Namespace) -> bool:
    return any(fnmatch.fnmatch(name, glob) for glob in options.only)


def folders_with(file: str, options: argparse.Namespace) -> list[Path]:
    return sorted(path.parent for path in options.corpus.resolve().glob(f"*/{file}")
                  if is_chosen(path.parent.name, options))


def check_host() -> None:
    missing = [tool for tool in recording.TOOLS if not shutil.which(tool)]
    if missing:
        sys.exit(f"The programs need {', '.join(missing)}: see packages.txt.")
    if len(recording.CORES) < 2:
        sys.exit("The programs need two cores.")


def build(options: argparse.Namespace) -> None:
    check_host()
    shutil.rmtree(options.corpus / "objects", ignore_errors=True)
    for plan in plans.make_plans(options.seed, options.planted, options.healthy,
                                 len(recording.CORES)):
        if is_chosen(plan.name, options):
            shutil.rmtree(options.corpus / plan.name, ignore_errors=True)
            recording.build(plan, options.corpus / plan.name)


def record(options: argparse.Namespace) -> None:
    end = time.monotonic() + options.seconds
    recorded = folders_with("truth.json", options)
    new = [folder for folder in folders_with("plan.json", options) if folder not in recorded]
    spoiled = [folder for folder in recorded if not recording.is_recorded(folder)]
    for done, folder in enumerate(new + spoiled):
        if time.monotonic() > end:
            print(f"{len(new + spoiled) - done} programs are left to record.")
            return
        recording.record(recording.load_plan(folder), folder, CORERING, options.attempts)
    for folder in folders_with("plan.json", options)[::options.twice]:
        plan = recording.load_plan(folder)
        if (recording.is_recorded(folder) and not recording.is_recorded(folder / "again")
                and not plan.hang_s and time.monotonic() < end):
            recording.record_again(plan, folder, CORERING, options.attempts)


def judge(options: argparse.Namespace) -> bool:
    verdicts = []
    judging.print_heading()
    for folder in folders_with("truth.json", options):
        verdicts.append(judging.judge(folder, CORERING))
        if verdicts[-1].faults or not options.wrong:
            judging.print_verdict(verdicts[-1], explain=options.wrong)
    return judging.print_figures(verdicts)


def quick(options: argparse.Namespace) -> bool:
    """Noise makes a wrong answer now and then, and a fault makes one every time."""
    end = time.monotonic() + QUICK_SECONDS
    options.only = QUICK
    build(options)
    mistakes = dict.fromkeys(QUICK, 0)  # Of the programs that have had no right answer yet.
    judging.print_heading()
    while mistakes and max(mistakes.values()) < QUICK_CHANCES and time.monotonic() < end:
        name = next(iter(mistakes))
        folder = options.corpus.resolve() / name
        recording.record(recording.load_plan(folder), folder, CORERING, attempts=1)
        verdict = judging.judge(folder, CORERING)
        judging.print_verdict(verdict, explain=True)
        count = mistakes.pop(name)
        if verdict.spoiled or verdict.faults:
            mistakes[name] = count + bool(verdict.faults)
    print(f"{len(QUICK) - len(mistakes)} of {len(QUICK)} programs got the right answer.")
    for name, count in mistakes.items():
        print(f"{name}: " + ("always wrong" if count == QUICK_CHANCES else "no time to decide"))
    return QUICK_CHANCES not in mistakes.values()


def main() -> int:
    options = parse_options()
    if options.verb == "quick":
        return int(not quick(options))
    if options.verb in ("all", "build"):
        build(options)
    if options.verb in ("all", "record"):
        record(options)
    return int(options.verb in ("all", "judge") and not judge(options))


if __name__ == "__main__":
    sys.exit(main())
