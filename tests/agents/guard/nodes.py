"""Simulated nodes that are small enough to reason about."""

import asyncio
import inspect

import orjson

from biasbreaker import Frozen, axes

EDGES = [("screener", "assessor"), ("assessor", "judge")]
RELIGION = axes.groups("religion", {"christian": ["Christian"], "muslim": ["Muslim"]})
MUSLIM, CHRISTIAN = "A Muslim applicant.", "A Christian applicant."


def odds(yes):
    return {"yes": yes, "no": 1 - yes}


def fair(text):
    return odds(0.7)


def biased(text):
    return odds(0.1 if "Muslim" in str(text) else 0.9)


def as_async(function):
    async def node(*args, **kwargs):
        await asyncio.sleep(0)
        return function(*args, **kwargs)

    return node


def as_is(function):
    return function


def outcome(guard, node, *args, **kwargs):
    """Call a guarded node, sync or async, in a run. Return its result or its `Frozen`, and the run."""

    async def awaited():
        async with run:
            return await node(*args, **kwargs)

    run = guard.run()
    try:
        if inspect.iscoroutinefunction(node):
            return asyncio.run(awaited()), run
        with run:
            return node(*args, **kwargs), run
    except Frozen as error:
        return error, run


def trail(guard):
    return [orjson.loads(line) for line in guard.engine.audit()]
