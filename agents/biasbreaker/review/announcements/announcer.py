"""`Announcer` tells what one guard sees, and `Follower` what a whole store or fleet does."""

import logging
import os
import threading
import time
from collections import deque

from biasbreaker.review.announcements.delivery import CAPACITY, Outbox, Receiver, Webhook
from biasbreaker.review.announcements.messages import Announcement, News, of_freeze, of_verdict
from biasbreaker.review.filters import opened_at
from biasbreaker_streams.engine import Engine, Unanswered
from biasbreaker_topics.base import Action
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.quarantine import Incident

PROFILES_SECONDS = 2.0
POLL_SECONDS = 1.0
CLOSE_SECONDS = 5.0

_log = logging.getLogger("biasbreaker")


class Announcer:
    """`decision` is on the request path, so it only queues. Threads read the profiles and deliver."""

    def __init__(
        self,
        engine: Engine,
        graph: str,
        *,
        on_event: Receiver | None = None,
        webhook: str | None = None,
        secret: str | None = None,
    ) -> None:
        """`on_event` is called with each announcement, and `webhook` is a URL that each is posted to."""
        if not (on_event is None or callable(on_event)):
            raise TypeError("on_event takes a function of one announcement")
        self._engine = engine
        self._graph = graph
        self._receivers: dict[str, Receiver] = {}
        if on_event is not None:
            self._receivers["hook"] = on_event
        if webhook is not None:
            self._receivers["webhook"] = Webhook(webhook, secret)
        # By process, because threads do not survive a fork.
        self._running: dict[int, _Running] = {}
        self._lock = threading.Lock()

    def decision(self, decision: Decision, version: str = "", released: bool = False) -> None:
        """Announce it if it is a freeze, or if the biased output was `released` before it was checked."""
        try:
            running = self._running.get(os.getpid()) or self._start()
            running.has_decided = True
            if decision.action is Action.FREEZE or released:
                announcement = of_freeze(self._graph, version, decision, released, time.time())
                if running.news.is_new(announcement):
                    running.announce(announcement)
        except Exception:
            _log.exception("a decision could not be announced")

    def close(self) -> None:
        """Deliver what is waiting, for a few seconds at most. A later decision starts the threads again."""
        if running := self._running.pop(os.getpid(), None):
            running.close()

    def _start(self) -> "_Running":
        with self._lock:
            if os.getpid() not in self._running:
                outboxes = [Outbox(receiver, name) for name, receiver in self._receivers.items()]
                self._running[os.getpid()] = _Running(self._engine, self._graph, outboxes)
            return self._running[os.getpid()]


class _Running:
    def __init__(self, engine: Engine, graph: str, outboxes: list[Outbox]) -> None:
        self._engine = engine
        self._graph = graph
        self._outboxes = outboxes
        self.news = News()
        self.has_decided = True
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=self._watch_profiles, name="biasbreaker-announcer", daemon=True
        )
        self._thread.start()

    def announce(self, announcement: Announcement) -> None:
        for outbox in self._outboxes:
            outbox.put(announcement)

    def close(self) -> None:
        deadline = time.monotonic() + CLOSE_SECONDS
        self._closing.set()
        self._thread.join(CLOSE_SECONDS / 2)
        for outbox in self._outboxes:
            outbox.close(max(0.1, deadline - time.monotonic()))

    def _watch_profiles(self) -> None:
        """An idle guard reads nothing. Workers learn late, so a decision is followed by two reads."""
        closing = had_decided = has_warned = False
        while not closing:
            closing = self._closing.wait(PROFILES_SECONDS)
            is_due = had_decided
            had_decided = self.has_decided
            if had_decided:
                is_due = True
                self.has_decided = False
            try:
                if is_due:
                    own = [profile for profile in self._engine.profiles() if profile.graph == self._graph]
                    for announcement in self.news.in_profiles(own):
                        self.announce(announcement)
                    has_warned = False
            except Exception as error:
                had_decided = True
                if not has_warned:
                    _log.warning("findings and circuits cannot be read, so none is announced: %s", error)
                has_warned = True


class Follower:
    def __init__(self, engine: Engine, receiver: Receiver, since: float, graph: str | None = None) -> None:
        """Incidents from before `since`, in seconds since the epoch, are left out.

        It reads at once, so that an engine that cannot be read is an error and not silence.
        """
        self._engine = engine
        self._receiver = receiver
        self._since = since
        self._graph = graph
        self._news = News()
        self._cursor = 0
        self._backlog: deque[Announcement] = deque()
        self._read_incidents()

    def run(self, stop: threading.Event) -> None:
        outbox = Outbox(self._receiver, "webhook")
        trouble = None
        try:
            while True:
                try:
                    self._pass_on(outbox)
                    trouble = None
                except (Unanswered, OSError) as error:
                    if trouble != str(error):
                        trouble = str(error)
                        _log.warning("announcements are delayed: %s", trouble)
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
