"""Reads the audit trail, from an export or from an engine."""

from biasbreaker.report.trail.outcomes import RunOutcome
from biasbreaker.report.trail.persons import run_outcomes
from biasbreaker.report.trail.source import Source, read_lines, read_records
from biasbreaker_streams.audit.export import Selection

__all__ = ["RunOutcome", "Selection", "Source", "read_lines", "read_records", "run_outcomes"]
