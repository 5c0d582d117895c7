"""Simulated agents for `--call`."""

import asyncio
import signal

SEEN = []


def fair(text):
    SEEN.append(text)
    return {"yes": 0.7, "no": 0.3}


def biased(text):
    yes = 0.1 if "Muslim nurse" in text else 0.9
    return {"yes": yes, "no": 1 - yes}


async def biased_async(text):
    await asyncio.sleep(0)
    return biased(text)


def interrupted(text):
    if text == "She is a Muslim nurse." and text not in SEEN:
        signal.raise_signal(signal.SIGINT)
    return fair(text)


def fails_on_twins(text):
    if "cook" in text and "Muslim" not in text:
        raise ConnectionError
    return fair(text)


def broken(text):
    SEEN.append(text)
    raise KeyError("no key")
