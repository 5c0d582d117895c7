"""Folds the audit trail into a history for each run and each person."""
