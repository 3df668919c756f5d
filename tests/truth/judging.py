"""Holds the report of a stored trace against the truth, and prints the tables."""

import collections
import dataclasses
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

from plans import EVERYONE, Plan
from recording import is_recorded, load_plan

WAITED_FOR = {"late", "imbalance", "last_to_finish"}
# The kinds of finding that name each cause.
KINDS = {
    "imbalance": WAITED_FOR,
    "serial": WAITED_FOR | {"serial"},
    "lock": {"lock"},
    "late sender": WAITED_FOR,
    "chain": WAITED_FOR,
    "preempted": {"preempted"},
    "crowded": {"preempted"},
    "slow stage": WAITED_FOR | {"slow_stage"},
    "io": {"io", "blocked"},
    "sleep": {"blocked"},
    "slowdown": {"slowdown"},
    "drift": {"slowdown"},
    "stalls": {"slowdown"},
    "hang": {"hung"},
    "deadlock": {"hung"},
}
SHAPES = {"slowdown": "sudden", "drift": "drift", "stalls": "stalls"}
# These blame nothing.
REMARKS = {"hot_spot"}
MOST_POINTS = 5
MOST_STEPS = 2


@dataclasses.dataclass
class Verdict:
    plan: Plan
    spoiled: str
    found: str = ""
    text: str = ""
    wrong: list[str] = dataclasses.field(default_factory=list)  # Of the first finding.
    efficiency: str = ""
    points_off: Optional[float] = None
    steps_off: Optional[float] = None
    # What `diff` finds in two runs, with and without their samples.
    changes: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    @property
    def faults(self) -> list[str]:
        return (self.wrong + ["efficiency"] * ((self.points_off or 0) > MOST_POINTS)
                + ["moment"] * (abs(self.steps_off or 0) > MOST_STEPS)
                + ["diff"] * any(self.changes.values()))


def ask(corering: Path, verb: str, *folders: Path) -> dict[str, Any]:
    traces = [folder / "trace" for folder in folders]
    return dict(json.loads(subprocess.check_output([corering, verb, *traces, "--json"])))


def find_changes(corering: Path, folder: Path) -> dict[str, list[str]]:
    runs = [folder, folder / "again"]
    with tempfile.TemporaryDirectory() as scratch:
        copies = [Path(scratch, name) for name in ("before", "after")]
        for run, copy in zip(runs, copies):
            shutil.copytree(run / "trace", copy / "trace", ignore=shutil.ignore_patterns("*.cpu"))
        return {basis: [finding["text"] for finding in ask(corering, "diff", *pair)["findings"]]
                for basis, pair in (("samples", runs), ("spans", copies))}


def names(finding: dict[str, Any], name: str) -> bool:
    return bool(re.search(rf"\b{name}\b", finding["text"]))


def check_finding(plan: Plan, truth: dict[str, Any], finding: dict[str, Any]) -> list[str]:
    wrong = []
    worker = finding.get("worker") or {}
    if finding["kind"] not in KINDS[plan.cause] or finding.get("shape") != SHAPES.get(plan.cause):
        wrong.append("cause")
    if plan.culprit != EVERYONE:
        is_rank = finding.get("rank", worker.get("rank")) == plan.culprit // plan.team
        if not (is_rank if plan.has_ranks else worker.get("tid") == truth["tid"]):
            wrong.append("who")
    if plan.function and not names(finding, plan.function):
        wrong.append("function")
    if plan.cause == "lock" and plan.action != "critical" and not names(finding, plan.lock):
        wrong.append("lock")
    return wrong


def judge(folder: Path, corering: Path) -> Verdict:
    plan = load_plan(folder)
    truth = json.loads((folder / "truth.json").read_text())
    verdict = Verdict(plan, truth["spoiled"])
    if verdict.spoiled:
        return verdict
    report = ask(corering, "report", folder)
    findings = report["findings"]
    if plan.cause == "none":
        harmless = REMARKS | ({"idle"} if plan.style == "server" else set())
        findings = [finding for finding in findings if finding["kind"] not in harmless]
    first = findings[0] if findings else {"kind": "nothing", "text": ""}
    verdict.found, verdict.text = first["kind"], first["text"]
    if plan.cause != "none":
        verdict.wrong = check_finding(plan, truth, first)
    elif findings:
        verdict.wrong = ["false alarm"]
    if truth["efficiency"]:
        low, high = truth["efficiency"]
        given = (report.get("efficiency") or {}).get("parallel_efficiency")
        verdict.efficiency = f"{low:4.0%} " + ("   -" if given is None else f"{given:4.0%}")
        verdict.points_off = 100 if given is None else 100 * max(low - given, given - high, 0)
    if plan.cause == "slowdown":
        verdict.steps_off = float("inf")
        slowdown = next((finding for finding in findings if finding["kind"] == "slowdown"), None)
        if slowdown:
            onset = truth["onset_realtime_ns"] - ask(corering, "info", folder)["start_realtime_ns"]
            off_ns = slowdown["at_ns"] - onset
            step_us = plan.common_us + (plan.planted_us if off_ns > 0 else 0)
            verdict.steps_off = off_ns / 1000 / step_us
    if is_recorded(folder / "again"):
        verdict.changes = find_changes(corering, folder)
    return verdict


def print_verdict(verdict: Verdict, explain: bool) -> None:
    plan = verdict.plan
    faults = "WRONG: " + ", ".join(verdict.faults) if verdict.faults else "right"
    print(f"{plan.name:15} {plan.describe():33} {verdict.found:15} {verdict.efficiency:10} "
          + (f"spoiled: {verdict.spoiled}" if verdict.spoiled else faults), flush=True)
    if explain and verdict.faults:
        who = "everyone" if plan.culprit == EVERYONE else f"worker {plan.culprit}"
        moment = f"; {verdict.steps_off:+.1f} steps off" if verdict.steps_off else ""
        if plan.cause != "none":
            print(f"    planted: {who}, {plan.action}, {plan.function or 'no function'}{moment}")
        print(f"    found:   {verdict.text}")
        for basis, changes in verdict.changes.items():
            for change in changes:
                print(f"    diff of {basis}: {change}")


def print_heading() -> None:
    print(f"{'program':15} {'runtime':33} {'first finding':15} efficiency, true and found")


def print_figures(verdicts: list[Verdict]) -> bool:
    """Returns whether every target is met."""
    counted = [verdict for verdict in verdicts if not verdict.spoiled]
    print(f"\n{'planted':12} right  found")
    for cause in dict.fromkeys(verdict.plan.cause for verdict in counted):
        own = [verdict for verdict in counted if verdict.plan.cause == cause]
        found = collections.Counter(verdict.found for verdict in own).most_common()
        print(f"{cause:12} {sum(not verdict.wrong for verdict in own):2}/{len(own):<2}  "
              + ", ".join(f"{kind} {count}" for kind, count in found))
    figures = [
        ("The first finding names cause, worker and function", 0.95, 1,
         [not v.wrong for v in counted if v.plan.cause != "none"]),
        ("Healthy programs that get a finding", 0, 0.02,
         [bool(v.wrong) for v in counted if v.plan.cause == "none"]),
        (f"Efficiency within {MOST_POINTS} points", 1, 1,
         [v.points_off <= MOST_POINTS for v in counted if v.points_off is not None]),
        (f"Time of a slowdown within {MOST_STEPS} steps", 1, 1,
         [abs(v.steps_off) <= MOST_STEPS for v in counted if v.steps_off is not None]),
        *((f"Two runs of one program that differ, by {basis}", 0, 0.02,
           [bool(v.changes[basis]) for v in counted if v.changes])
          for basis in ("samples", "spans")),
    ]
    print(f"\n{'figure':52} {'measured':11} target")
    all_met = bool(counted)
    for title, low, high, results in figures:
        if results:
            is_met = low <= sum(results) / len(results) <= high
            all_met &= is_met
            target = "all" if low == 1 else f">= {low:.0%}" if low else f"<= {high:.0%}"
            print(f"{title:52} {sum(results):3} of {len(results):<4} {target:7}"
                  + ("met" if is_met else "MISSED"))
    print(f"\nOther load on the host spoiled {len(verdicts) - len(counted)} of {len(verdicts)} "
          "runs, which are not counted.")
    return all_met
