"""Announces what a whole store or fleet sees, whichever language its producers are in."""

import logging
import threading
from collections import deque

from biasbreaker.review.announcements.announcer import CLOSE_SECONDS
from biasbreaker.review.announcements.news import News
from biasbreaker.review.announcements.outbox import CAPACITY, Outbox, Receiver
from biasbreaker.review.announcements.values import Announcement, of_freeze, of_verdict
from biasbreaker.review.filters import opened_at
from biasbreaker_streams.engine import Engine, Unanswered
from biasbreaker_topics.quarantine import Incident

POLL_SECONDS = 1.0

_log = logging.getLogger("biasbreaker")


class Follower:
    def __init__(self, engine: Engine, receiver: Receiver, since: float, graph: str | None = None) -> None:
        """Reads at once, so that an engine that cannot be read is an error and not silence."""
        self._engine, self._receiver, self._since, self._graph = engine, receiver, since, graph
        self._news, self._cursor = News(), 0
        self._backlog: deque[Announcement] = deque()
        self._read_incidents()

    def run(self, stop: threading.Event) -> None:
        outbox, trouble = Outbox(self._receiver, "webhook"), None
        try:
            while True:
                try:
                    self._pass_on(outbox)
                    trouble = None
                except (Unanswered, OSError) as error:
                    if trouble != str(error):
                        _log.warning("announcements are delayed: %s", trouble := str(error))
                if stop.wait(POLL_SECONDS):
                    return
        finally:
            outbox.close(CLOSE_SECONDS)

    def _pass_on(self, outbox: Outbox) -> None:
        # Nobody waits on this thread, so behind a slow receiver it stops reading and drops nothing.
        if not self._backlog:
            self._read_incidents()
        while self._backlog and outbox.waiting < CAPACITY:
            outbox.put(self._backlog.popleft())
        profiles = [profile for profile in self._engine.profiles() if self._graph in (None, profile.graph)]
        for announcement in self._news.in_profiles(profiles):
            outbox.put(announcement)

    def _read_incidents(self) -> None:
        incidents, self._cursor = self._engine.incidents_since(self._cursor)
        own = (incident for incident in incidents if self._graph in (None, incident.graph))
        found = (announcement for incident in own for announcement in _announcements(incident))
        self._backlog.extend(one for one in found if one.at >= self._since and self._news.is_new(one))


def _announcements(incident: Incident) -> list[Announcement]:
    frozen = of_freeze(
        incident.graph, incident.version, incident.decision, incident.released, opened_at(incident)
    )
    return [frozen, of_verdict(incident)] if incident.by else [frozen]
