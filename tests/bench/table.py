"""The table of results: each figure's median, its spread and its target."""

import math
import statistics

CONFIDENCE = 0.95


def interval_of_median(samples):
    """Holds the true median with 95% confidence, whatever the distribution, given six samples."""
    ordered, count = sorted(samples), len(samples)
    outside = 0
    while 2 * sum(math.comb(count, k) for k in range(outside + 2)) <= (1 - CONFIDENCE) * 2**count:
        outside += 1
    return ordered[outside], ordered[-1 - outside]


class Table:
    def __init__(self, scratch):
        self.scratch = scratch  # A folder that lasts for the whole run.
        self.lines = [f"{'figure':<62}{'median':>9} {'':<12}{'spread':<26}target"]
        self.missed = 0

    def begin(self, part):
        self.lines += ["", f"[{part}]"]

    def add(self, figure, samples, unit="", at_most=None, at_least=None, interval=False):
        """The spread is the samples' range, or with `interval` the median's confidence interval.
        The median decides whether a target is met, but an interval that spans it is pointed out."""
        middle = statistics.median(samples)
        low, high = interval_of_median(samples) if interval else (min(samples), max(samples))
        spread = f"{low:.3g} to {high:.3g}" if len(samples) > 1 else ""
        if interval:
            spread += f" (CI, {len(samples)})"
        target, bound = "", at_most if at_least is None else at_least
        if bound is not None:
            met = middle <= bound if at_least is None else middle >= bound
            self.missed += not met
            target = f"{'<=' if at_least is None else '>='} {bound:<6g}{'met' if met else 'MISSED'}"
            if interval and low < bound < high:
                target += ", within noise"
        self.lines.append(f"{figure:<62}{middle:>9.3g} {unit:<12}{spread:<26}{target}".rstrip())

    def __str__(self):
        return "\n".join([*self.lines, "",
                          "A spread is the range of the samples. (CI, N) marks instead a 95% "
                          "confidence interval of the median of N.",
                          f"{self.missed} targets missed"])
