"""In blind mode, what a node streams passes at once, and all that leaves it gets the real values back."""

import threading
from collections.abc import Callable, Hashable, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig

from biasbreaker.adapter import Blinding, Driver, PieceRestorer, Unrestorable
from biasbreaker.langgraph.effects import EffectBuffer, Outlet

Send = Callable[[Any], object]


class BlindBuffer(EffectBuffer):
    """Writes to the store wait for the commit, as in any real run. Streams wait only if the call is held."""

    def __init__(
        self, config: RunnableConfig, driver: Driver, replies: Sequence[Any], blinding: Blinding
    ) -> None:
        self._blinding = blinding
        self._streams: dict[Hashable, tuple[PieceRestorer, Send]] = {}
        self._lock = threading.RLock()
        self._error: Unrestorable | None = None
        super().__init__(config, driver, replies, real=True)

    def close(self) -> None:
        """The node has ended. Raises `Unrestorable` if a stream was cut, or a stored value would be."""
        with self._lock:
            if self._error:
                raise self._error
            for key in list(self._streams):
                self._flush(key)
        if self._store:
            self._store.change_writes(self._blinding.restore)

    def _in_place_of(self, handler: BaseCallbackHandler) -> BaseCallbackHandler:
        """A user's handler or tracer sees what the model saw."""
        return handler

    def _push(self, send: Outlet, writes: Sequence[tuple[str, Any]]) -> None:
        super()._defer(send, self._blinding.restore(writes))

    def _defer(self, outlet: Outlet, item: Any) -> None:
        context = copy_context()
        send = partial(self._let_out, lambda restored: context.run(outlet, restored))
        # LangChain swallows a callback's errors, so this one is kept for `close`.
        with self._lock:
            try:
                if self._error is None:
                    self._restore(send, item)
            except Unrestorable as error:
                self._error = error

    def _restore(self, send: Send, item: Any) -> None:
        """`item` is a chunk of the graph's stream, an event of `astream_events`, or the node's own chunk."""
        match item:
            case (tuple() as namespace, "messages", (message, dict() as about)):
                key: Hashable = about.get("run_id") or id(about)
                self._feed(key, message, lambda piece: send((namespace, "messages", (piece, about))))
                if getattr(message, "chunk_position", "last") == "last" and not isinstance(message, dict):
                    self._flush(key)
            case (tuple() as namespace, "custom", chunk):
                self._feed(namespace, chunk, lambda piece: send((namespace, "custom", piece)), is_custom=True)
            case (tuple(), str(), _):
                send(self._blinding.restore(item))
            case {"event": str(), "run_id": run_id, "data": {"chunk": chunk}}:
                self._feed(("event", run_id), chunk, lambda piece: send(item | {"data": {"chunk": piece}}))
            case {"event": str(), "run_id": run_id, "data": data}:
                self._flush(("event", run_id))
                send(item | {"data": self._blinding.restore(data)})
            case _:
                self._feed(None, item, send, is_custom=True)

    def _feed(self, key: Hashable, piece: Any, send: Send, *, is_custom: bool = False) -> None:
        pieces, _ = self._streams.get(key) or (self._blinding.piece_restorer(messages=is_custom), send)
        self._streams[key] = (pieces, send)
        for restored in pieces.feed(piece):
            send(restored)

    def _flush(self, key: Hashable) -> None:
        if key in self._streams:
            pieces, send = self._streams.pop(key)
            for restored in pieces.close():
                send(restored)

    def _let_out(self, outlet: Outlet, item: Any) -> None:
        if self._blinding.is_held:
            super()._defer(outlet, item)
        else:
            self._blinding.call.has_streamed = True
            outlet(item)
