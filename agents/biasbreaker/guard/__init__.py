"""The agent's side of the breaker: it holds outputs, makes the probe calls and obeys decisions.

Start at `check.py`, which is one guarded call from top to bottom. Adapters use `biasbreaker.adapter`.
"""

from biasbreaker.errors import Frozen
from biasbreaker.guard.guard import Guard
from biasbreaker.guard.run import Run

__all__ = ["Frozen", "Guard", "Run"]
