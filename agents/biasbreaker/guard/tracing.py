"""OpenTelemetry is slow to import, so the guard uses it only if the application has imported it."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from biasbreaker.guard.call import Call

_NO_SPAN = nullcontext()


def call_span(graph: str, run_id: str, call: Call) -> AbstractContextManager[None]:
    if "opentelemetry.trace" not in sys.modules:
        return _NO_SPAN
    from biasbreaker import otel

    names = {"graph": graph, "node": call.node.name, "node.version": call.node.version, "run_id": run_id}
    return otel.node_span(names, call.decisions) or _NO_SPAN


def trace_headers() -> Sequence[tuple[str, bytes]]:
    if "opentelemetry.trace" not in sys.modules:
        return ()
    from biasbreaker import otel

    return otel.trace_headers()
