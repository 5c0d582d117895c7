"""Guards the nodes of a LangGraph `StateGraph`. Needs the extra `langgraph`."""

from biasbreaker.extras import require

require("langgraph", extra="langgraph")

from biasbreaker.adapter import NodeOptions  # noqa: E402
from biasbreaker.langgraph.builder import edges, protect  # noqa: E402
from biasbreaker.langgraph.runnables import decisions  # noqa: E402

__all__ = ["NodeOptions", "decisions", "edges", "protect"]
