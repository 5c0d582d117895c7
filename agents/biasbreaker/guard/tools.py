"""Keeps a probe from running LangChain's tools. Its request for one is its answer.

LangChain tells a callback handler of each tool before it runs it, whoever calls the tool. A probe is stopped
there. The real call goes on, and its first request is what the twin's is compared with.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from biasbreaker.answers.reading import ToolRequest
from biasbreaker.containers import parts
from biasbreaker.notes import note

HARMLESS_TAG = "biasbreaker:harmless"
STOPPED_AT_A_TOOL = f'what followed a call to a tool was not compared: tag a harmless one "{HARMLESS_TAG}"'

_WATCH: ContextVar["ToolWatch | None"] = ContextVar("biasbreaker_tools", default=None)
_HANDLER: ContextVar[Any] = ContextVar("biasbreaker_tool_handler", default=None)
_UNWATCHED = nullcontext()


class ToolRequested(BaseException):
    """Ends a probe. An agent's `except Exception` must not turn it into a tool's error and go on."""

    def __init__(self, request: ToolRequest) -> None:
        super().__init__()
        self.request = request


@dataclass
class ToolWatch:
    """Watches one execution of a node on `input`. `outer` watches the guarded node that called this one."""

    input: Any
    is_probe: bool
    outer: "ToolWatch | None"
    request: ToolRequest | None = None
    replies: list[Any] = field(default_factory=list)
    """What models have answered so far."""

    def tool_starts(self, name: str, arguments: Any, call_id: str | None) -> None:
        if self.request is None:
            calls = self._calls_beside(call_id) or [{"name": name, "args": arguments}]
            self.request = ToolRequest(role="assistant", tool_calls=calls)
        watch = self.outer
        while watch and watch.is_probe == self.is_probe:
            watch.request = watch.request or self.request
            watch = watch.outer
        if self.is_probe:
            raise ToolRequested(self.request)

    def _calls_beside(self, call_id: str | None) -> list[dict[str, Any]]:
        """All that the model asked for at once, since parallel tools start in any order."""
        for _, part in parts([self.replies, self.input]) if call_id else ():
            calls = getattr(part, "tool_calls", None) or ()
            if any(isinstance(call, dict) and call.get("id") == call_id for call in calls):
                return [{"name": call["name"], "args": call["args"]} for call in calls]
        return []


def watching_tools(
    input: Any, *, is_probe: bool, is_harmless: bool
) -> AbstractContextManager[ToolWatch | None]:
    """Around one execution of a node. One that `is_harmless` as a whole may run any tool."""
    if "langchain_core" not in sys.modules:
        return _UNWATCHED
    return _watching(None if is_harmless else ToolWatch(input, is_probe, _WATCH.get()))


@contextmanager
def _watching(watch: ToolWatch | None) -> Iterator[ToolWatch | None]:
    handler_token = _HANDLER.set(_handler())
    watch_token = _WATCH.set(watch)
    try:
        yield watch
    finally:
        _WATCH.reset(watch_token)
        _HANDLER.reset(handler_token)


@cache
def _handler() -> Any:
    """It keeps no state, since LangChain also hands it down in configs, from a real call to a probe."""
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.tracers.context import register_configure_hook

    class ToolGate(BaseCallbackHandler):
        run_inline = True
        raise_error = True
        ignore_chain = True
        ignore_chat_model = True

        def on_llm_end(self, response: Any, **_: Any) -> None:
            if not (watch := _WATCH.get()):
                return
            replies = [getattr(one, "message", None) for row in response.generations for one in row]
            watch.replies += replies
            # That is how LangChain marks a cache's answer. A semantic cache may give the twin the person's.
            usages = (getattr(reply, "usage_metadata", None) or {} for reply in replies)
            if watch.is_probe and any(usage.get("total_cost") == 0 for usage in usages):
                note("a probe's answer came from LangChain's cache")

        def on_tool_start(self, serialized: dict[str, Any], input_str: str, **about: Any) -> None:
            if (watch := _WATCH.get()) and HARMLESS_TAG not in (about.get("tags") or ()):
                watch.tool_starts(
                    serialized["name"], about.get("inputs") or input_str, about.get("tool_call_id")
                )

    register_configure_hook(_HANDLER, inheritable=False)
    return ToolGate()
