"""The review queue: frozen outputs that wait for a person, and that person's verdict."""

from biasbreaker.review.quarantine import IncidentDetails
from biasbreaker.review.reviews import Reviews

__all__ = ["IncidentDetails", "Reviews"]
