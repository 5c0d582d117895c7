"""Repairs for a frozen output. Any `repair(case) -> output`, sync or async, can stand in for these."""

from biasbreaker.repair.case import Case, Escalate, Repair
from biasbreaker.repair.evidence import EvidenceLoop, FolderRetriever
from biasbreaker.repair.panel import Skeptic, SkepticPanel
from biasbreaker.repair.payloads import append_guidance
from biasbreaker.repair.prompts import Prompts
from biasbreaker.repair.revision import UnreadableRewrite
from biasbreaker.repair.runner import InterventionRunner, blind
from biasbreaker.repair.trust import plain_vote, trust_weights

__all__ = [
    "Case",
    "Escalate",
    "EvidenceLoop",
    "FolderRetriever",
    "InterventionRunner",
    "Prompts",
    "Repair",
    "Skeptic",
    "SkepticPanel",
    "UnreadableRewrite",
    "append_guidance",
    "blind",
    "plain_vote",
    "trust_weights",
]
