"""Announces what one guard sees."""

import logging
import os
import threading
import time

from biasbreaker.review.announcements.news import News
from biasbreaker.review.announcements.outbox import Outbox, Receiver
from biasbreaker.review.announcements.values import Announcement, of_freeze
from biasbreaker.review.announcements.webhook import Webhook
from biasbreaker_streams.engine import Engine
from biasbreaker_topics.base import Action
from biasbreaker_topics.decisions import Decision

PROFILES_SECONDS = 2.0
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
        if not (on_event is None or callable(on_event)):
            raise TypeError("on_event takes a function of one announcement")
        self._engine, self._graph = engine, graph
        self._receivers = {"hook": on_event, "webhook": None if webhook is None else Webhook(webhook, secret)}
        # By process, because threads do not survive a fork.
        self._running: dict[int, _Running] = {}
        self._lock = threading.Lock()

    def decision(self, decision: Decision, version: str = "", released: bool = False) -> None:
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
                outboxes = [
                    Outbox(receiver, name)
                    for name, receiver in self._receivers.items()
                    if receiver is not None
                ]
                self._running[os.getpid()] = _Running(self._engine, self._graph, outboxes)
            return self._running[os.getpid()]


class _Running:
    def __init__(self, engine: Engine, graph: str, outboxes: list[Outbox]) -> None:
        self._engine, self._graph, self._outboxes = engine, graph, outboxes
        self.news, self.has_decided = News(), True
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
            is_due, had_decided, self.has_decided = had_decided or self.has_decided, self.has_decided, False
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
