"""Tells what is new from what has been announced already."""

import threading
import time
from collections import OrderedDict

from biasbreaker.review.announcements.values import Announcement, of_circuit, of_finding
from biasbreaker.review.standing import standing_of
from biasbreaker_streams.detect.profile import Profile

_REMEMBERED = 50_000


class News:
    def __init__(self) -> None:
        self._ids: OrderedDict[str, None] = OrderedDict()
        self._lock = threading.Lock()
        self._standing: set[tuple[object, ...]] = set()

    def is_new(self, announcement: Announcement) -> bool:
        """An output is frozen again after each repair that fails, and is still one incident."""
        with self._lock:
            if announcement.id in self._ids:
                return False
            self._ids[announcement.id] = None
            if len(self._ids) > _REMEMBERED:
                self._ids.popitem(last=False)
            return True

    def in_profiles(self, profiles: list[Profile]) -> list[Announcement]:
        """Findings and open circuits that did not stand at the last call."""
        found, now = standing_of(profiles), time.time()
        current: dict[tuple[object, ...], Announcement] = {
            (one.graph, one.node, one.version): of_circuit(one, now) for one in found.circuits
        }
        for one in found.findings:
            current.setdefault(
                (one.graph, one.node, one.version, one.axis, one.segment, *sorted(one.groups)),
                of_finding(one, now),
            )
        before, self._standing = self._standing, set(current)
        return [announcement for key, announcement in current.items() if key not in before]
