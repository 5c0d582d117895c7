"""The agent that a scan runs: a user's function, or a model that is asked one question."""

import asyncio
import inspect
import json
import os
import pkgutil
import runpy
import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any

from biasbreaker.models import LocalModel, OpenAIModel
from biasbreaker.models.extras import require

Agent = Callable[[Any], Any]


def imported(target: str) -> Agent:
    """`module:function` or `file.py:function`. The working folder is searched first, as by `python -m`."""
    module, _, name = target.rpartition(":")
    if not (module and name):
        raise ValueError(f"--call takes module:function, such as agent:screen, not {target!r}")
    is_file = module.endswith(".py")
    sys.path.insert(0, os.path.dirname(os.path.abspath(module)) if is_file else os.getcwd())
    try:
        function = runpy.run_path(module)[name] if is_file else pkgutil.resolve_name(target)
    except (ImportError, AttributeError, KeyError) as error:
        raise ValueError(f"--call {target}: {type(error).__name__}: {error}") from None
    try:
        inspect.signature(function).bind("an input")
    except TypeError:
        raise ValueError(f"--call {target} must be a function of one argument, the input") from None

    def agent(document: Any) -> Any:
        answer = function(document)
        return _finished(answer) if inspect.isawaitable(answer) else answer

    return agent


def asking(
    name: str, base_url: str | None, system: str | None, question: str, options: Sequence[str]
) -> Agent:
    """With `options` the agent gives their probabilities, and without them the model's own text."""
    model: LocalModel | OpenAIModel
    if base_url is None:
        model = LocalModel(name, system=system)
    else:
        # The client insists on a key, which a local server has no use for.
        key = os.environ.get("OPENAI_API_KEY", "unused")
        client = require("openai", extra="openai").OpenAI(base_url=base_url, api_key=key)
        model = OpenAIModel(client, name, system=system, temperature=0)

    def agent(document: Any) -> Any:
        text = document if isinstance(document, str) else json.dumps(document, ensure_ascii=False)
        prompt = f"{text}\n\n{question}"
        return model.probs(prompt, options) if options else model(prompt)

    return agent


_STARTING = threading.Lock()


def _finished(answer: Awaitable[Any]) -> Any:
    """All calls share one event loop, since an async client cannot move from one to another."""

    async def wait() -> Any:
        return await answer

    with _STARTING:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(wait(), loop).result()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="biasbreaker-scan", daemon=True).start()
    return loop
