"""Tells a webhook or a Python function about incidents, findings and open circuits."""

from biasbreaker.review.announcements.announcer import Announcer
from biasbreaker.review.announcements.messages import Announcement

__all__ = ["Announcement", "Announcer"]
