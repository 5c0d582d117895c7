"""The old home of `as_people`, until its importers take it from `biasbreaker.twins`."""

from biasbreaker.twins.people.person import as_people

__all__ = ["as_people"]
