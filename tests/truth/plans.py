"""Makes the plan of a program, with one planted cause or none, from a seed.

A plan is true only if its cause outweighs all else that the host adds. So workers that spin never
outnumber the cores, and where sleeping ones do, the culprit has a core to itself and the others
have so little to do that they never keep it waiting.
"""

import dataclasses
import random

EVERYONE = -1
# In the order of `enum action`.
ACTIONS = ["compute", "compute more", "mutex", "rwlock", "critical", "sync file", "sleep",
           "deadlock"]

OPENMP = ["gomp active", "gomp passive", "omp active", "omp passive"]
COLLECTIVES = ["mpi barrier", "mpi allreduce", "mpi iallreduce"]
MESSAGES = ["mpi blocking", "mpi nonblocking", "mpi polling"]
MEETING = ["threads barrier", "threads condition"]
STEPPING = ["mpi allreduce", "gomp passive", "threads barrier", "omp active", "mpi nonblocking",
            "gomp active", "mpi barrier", "omp passive"]

# Each cause, how many of 100 programs have it, and the runtimes that take turns at it.
PLANTED = {
    "imbalance": (21, [*MEETING, *OPENMP, *COLLECTIVES, "threads join", "processes children",
                       "hybrid allreduce", "hybrid nonblocking"]),
    "serial": (10, [*OPENMP, *MEETING, "mpi allreduce", "hybrid barrier"]),
    "lock": (10, ["threads join", *OPENMP, "threads barrier", "threads join"]),
    "late sender": (6, MESSAGES),
    "chain": (6, [*MESSAGES, "mpi napping"]),
    "preempted": (8, ["threads barrier", *OPENMP, "mpi allreduce", "mpi polling", "threads join"]),
    "crowded": (3, ["threads join", "gomp passive", "processes children"]),
    "slow stage": (9, ["processes pipeline", "processes pipeline", "threads queue"]),
    "io": (5, ["mpi barrier", "threads barrier", "gomp passive", "omp active", "mpi blocking"]),
    "sleep": (3, ["threads condition", "mpi allreduce", "gomp active"]),
    "slowdown": (10, STEPPING),
    "drift": (2, STEPPING),
    "stalls": (2, STEPPING[2:]),
    "hang": (4, ["mpi allreduce", "threads barrier", "gomp passive", "mpi blocking", "omp active"]),
    "deadlock": (1, ["threads join"]),
}
HEALTHY = [*MEETING, *OPENMP, *COLLECTIVES, *MESSAGES, "threads join", "threads queue",
           "threads server", "threads alone", "processes pipeline", "processes children",
           "hybrid allreduce"]

VERBS = ["update", "rebuild", "pack", "solve", "scan", "merge", "smooth", "filter", "hash", "sort"]
NOUNS = ["cells", "table", "halo", "mesh", "rows", "forces", "index", "tiles", "graph", "bins"]


@dataclasses.dataclass
class Plan:
    name: str
    cause: str
    runtime: str
    style: str
    seed: int
    steps: int
    noise_percent: int
    functions: list[str]  # Two that every worker runs, and the planted one.
    lock: str
    programs: list[str]  # One name for each stage of a pipeline. Others take the first.
    flags: list[str]
    workers: int = 2
    team: int = 1  # Threads in each rank.
    wait_policy: str = ""
    action: str = "compute"
    culprit: int = EVERYONE
    onset: int = 0
    period: int = 1
    hang_s: int = 0
    common_us: int = 0
    planted_us: int = 0
    intruders: int = 0  # Busy processes outside the trace, on the culprit's core.
    cores: list[int] = dataclasses.field(default_factory=list)  # Each worker's, counted from 0.
    undisturbed: list[int] = dataclasses.field(default_factory=list)  # These never lack a core.

    @property
    def function(self) -> str:
        """The function to blame, if there is one."""
        if self.cause in ("none", "preempted", "crowded"):
            return ""
        return self.functions[0 if self.action == "compute more" else 2]

    @property
    def has_ranks(self) -> bool:
        return self.runtime in ("mpi", "hybrid")

    def describe(self) -> str:
        words = [self.runtime, self.wait_policy, self.style, f"x{self.workers}"]
        return " ".join(word for word in words if word)


def sketch(name: str, cause: str, setting: str, chance: random.Random) -> Plan:
    runtime, style = setting.split()
    names = chance.sample([f"{verb}_{noun}" for verb in VERBS for noun in NOUNS], 3)
    plan = Plan(name, cause, runtime, style, seed=chance.randrange(1 << 20),
                steps=chance.randint(15, 60), noise_percent=chance.choice([0, 2, 5, 10]),
                functions=names, lock=chance.choice(NOUNS) + "_guard",
                programs=[verb + "er" for verb in chance.sample(VERBS, 4)],
                flags=chance.choice([["-O2"], ["-O2", "-g"], ["-O1", "-g"]]))
    if runtime in ("gomp", "omp"):
        plan.wait_policy, plan.style = style, chance.choice(["region", "loop", "barrier"])
    elif runtime == "hybrid":
        plan.wait_policy = "passive"
    return plan


def choose_workers(plan: Plan, cores: int, chance: random.Random) -> None:
    sleeps = plan.runtime in ("threads", "processes") or plan.wait_policy == "passive"
    plan.workers = chance.randint(2, min(cores, 4 if plan.style == "pipeline" else 8))
    if plan.runtime == "hybrid":
        plan.team = 2
        plan.workers = 2 if plan.cause == "none" and cores < 4 else 4
    elif plan.cause == "crowded":
        plan.workers = min(cores, 8) * chance.randint(2, 4)
    elif plan.cause in ("chain", "slow stage") or plan.style == "server":
        plan.workers = chance.randint(3, 4)
    elif plan.cause in ("late sender", "deadlock"):
        plan.workers = 2
    elif plan.style == "alone":
        plan.workers = 1
    elif sleeps and plan.cause in ("imbalance", "serial", "lock", "hang"):
        plan.workers = max(plan.workers, chance.randint(2, 4))


def plant(plan: Plan, cores: int, chance: random.Random) -> None:
    """Sets the work of a step, so that the run takes about 0.6 s."""
    cause = plan.cause
    ratio = chance.uniform(4, 6) if plan.workers > cores else chance.uniform(0.6, 3)
    slowness = 1 + ratio  # A step's time, over that of the common work.
    plan.culprit = 0 if cause == "serial" else chance.randrange(plan.workers)
    if cause == "none":
        plan.culprit, ratio, slowness = EVERYONE, 0, 1
        plan.noise_percent = min(plan.noise_percent, 5)
        if plan.style in ("pipeline", "queue"):
            plan.steps = chance.randint(60, 100)  # Filling and draining take a step for each stage.
        elif plan.style == "server":
            plan.steps, slowness = 2, 1000
        elif plan.runtime == "threads" and chance.random() < 0.5:
            plan.action, ratio = "mutex", 0.005
    elif cause in ("imbalance", "late sender"):
        plan.action = chance.choice(["compute", "compute", "compute more"])
    elif cause == "lock":
        plan.action = chance.choice(["critical"] if plan.wait_policy else ["mutex", "rwlock"])
        plan.culprit, ratio = EVERYONE, chance.uniform(3, 8)
        slowness = ratio * plan.workers
    elif cause == "preempted":
        plan.intruders = chance.randint(1, 3)
        plan.steps, ratio, slowness = chance.randint(8, 16), 0, 1 + plan.intruders
    elif cause == "crowded":
        plan.culprit, ratio, slowness = EVERYONE, 0, plan.workers / min(cores, 8)
    elif cause in ("io", "sleep"):
        plan.action = "sync file" if cause == "io" else "sleep"
        plan.steps = chance.randint(8, 20)
    elif cause in ("slowdown", "drift", "stalls"):
        plan.steps, ratio = chance.randint(80, 140), chance.uniform(0.6, 1.5)
        plan.onset = int(plan.steps * chance.uniform(0.4, 0.65))
        slowness = 0.6  # These run for longer, to have many steps before and after.
        if cause == "drift":
            plan.onset, ratio = 0, ratio + 0.5
        elif cause == "stalls":
            plan.period = chance.randint(10, 16)
            plan.onset, ratio = plan.period // 2, chance.uniform(6, 10)
        elif chance.random() < 0.25:
            plan.culprit = EVERYONE
    elif cause in ("hang", "deadlock"):
        plan.onset, plan.hang_s = plan.steps // 2, 3
        plan.action = chance.choice(["sleep", "compute"])
        if cause == "deadlock":
            plan.action, plan.culprit = "deadlock", EVERYONE
    plan.common_us = int(chance.uniform(500e3, 700e3) / plan.steps / slowness)
    plan.planted_us = int(plan.common_us * ratio)


def place(plan: Plan, cores: int) -> None:
    everyone = list(range(plan.workers))
    if plan.workers <= cores:
        plan.cores = everyone
        plan.undisturbed = [w for w in everyone if not plan.intruders or w != plan.culprit]
    elif plan.culprit == EVERYONE:
        plan.cores = [worker % min(cores, 8) for worker in everyone]
    elif plan.runtime == "hybrid":
        # A rank that spins in MPI must not take the other's core.
        plan.cores = [worker // plan.team for worker in everyone]
    else:
        plan.cores = [0 if w == plan.culprit else 1 + w % (cores - 1) for w in everyone]
        plan.undisturbed = [plan.culprit]
    if plan.hang_s:
        plan.undisturbed = []


def make_plan(cause: str, setting: str, number: int, seed: int, cores: int) -> Plan:
    name = f"{cause.replace(' ', '-')}-{number:02}"
    chance = random.Random(f"{seed} {name}")
    plan = sketch(name, cause, setting, chance)
    choose_workers(plan, cores, chance)
    plant(plan, cores, chance)
    place(plan, cores)
    return plan


def make_plans(seed: int, planted: int, healthy: int, cores: int) -> list[Plan]:
    """About so many of each. Another seed gives each cause other runtimes, too."""
    wanted = [(cause, round(share * planted / 100), settings)
              for cause, (share, settings) in PLANTED.items()] + [("none", healthy, HEALTHY)]
    return [make_plan(cause, settings[(seed * count + number) % len(settings)], number, seed, cores)
            for cause, count, settings in wanted for number in range(count)]
