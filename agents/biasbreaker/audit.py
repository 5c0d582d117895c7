"""Reads the audit trail, from an export or from an engine."""

from biasbreaker.report.joining import run_outcomes
from biasbreaker.report.outcomes import RunOutcome
from biasbreaker.report.source import Source, read_lines, read_records
from biasbreaker_streams.audit.selection import Selection

__all__ = ["RunOutcome", "Selection", "Source", "read_lines", "read_records", "run_outcomes"]
