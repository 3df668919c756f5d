"""Records its own events with the package."""

import asyncio
import contextlib

import corering


@corering.span("decorated")
def solve(steps):
    """Its own words."""
    for step in range(steps):
        with corering.span("step"):
            corering.counter("left", steps - step)
    corering.counter("residual", 0.25)
    return steps


@corering.span("fetch")
async def fetch():
    with corering.span("pause"):
        await asyncio.sleep(0)
    return 1


@corering.span("produce")
def produce():
    return (yield 1)


async def both():
    return await asyncio.gather(fetch(), fetch())


print(solve(3), solve.__doc__, asyncio.run(both()), list(produce()))
with contextlib.ExitStack() as stack:
    stack.enter_context(corering.span("stacked"))
try:
    with corering.span("failing"):
        raise KeyError
except KeyError:
    corering.mark("größe")
