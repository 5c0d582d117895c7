"""A runtime circuit breaker for demographic bias in multi-agent LLM pipelines."""

from biasbreaker import axes
from biasbreaker.answers import reads
from biasbreaker.axes import AxisSpec, Substitution
from biasbreaker.guard import Frozen, Guard
from biasbreaker.measure.experiment import measure
from biasbreaker.repair import InterventionRunner, blind
from biasbreaker.review.announcements import Announcement
from biasbreaker.twins import Masked, Person, Unrestorable, mask, perturb
from biasbreaker_streams.control.calibration import calibrate_thresholds
from biasbreaker_streams.control.machine import CircuitBreaker, ControlMachine
from biasbreaker_streams.detect.score import BiasScore, compute_local_bias
from biasbreaker_streams.propagate.accumulator import NetworkAccumulator
from biasbreaker_streams.propagate.katz import AgentDAG, dependency_weights
from biasbreaker_topics.policy import Policy

__all__ = [
    "AgentDAG",
    "Announcement",
    "AxisSpec",
    "BiasScore",
    "CircuitBreaker",
    "ControlMachine",
    "Frozen",
    "Guard",
    "InterventionRunner",
    "Masked",
    "NetworkAccumulator",
    "Person",
    "Policy",
    "Substitution",
    "Unrestorable",
    "axes",
    "blind",
    "calibrate_thresholds",
    "compute_local_bias",
    "dependency_weights",
    "mask",
    "measure",
    "perturb",
    "reads",
]
