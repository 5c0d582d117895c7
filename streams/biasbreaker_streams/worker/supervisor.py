"""Keeps several worker processes running on one machine."""

import multiprocessing
import signal
import socket
import time
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from biasbreaker_streams.worker import logs
from biasbreaker_streams.worker.settings import MISCONFIGURED, WorkerSettings

FIRST_DELAY = 0.5
LONGEST_DELAY = 30.0
# A worker that lasted this long was not crashing in a loop, so its delay starts again from the first.
STEADY_SECONDS = 60.0
STOP_SECONDS = 15.0


@dataclass
class _WorkerProcess:
    settings: WorkerSettings
    process: BaseProcess | None = None
    start_at: float = 0.0
    delay: float = FIRST_DELAY

    def start(self) -> None:
        # Not forked: a worker has threads and an event loop of its own.
        self.process = multiprocessing.get_context("spawn").Process(target=_work, args=(self.settings,))
        self.process.start()
        self.start_at = time.monotonic()
        logs.info("worker_started", worker=self.process.pid)

    def schedule_restart(self, ended: BaseProcess) -> None:
        now = time.monotonic()
        if now - self.start_at > STEADY_SECONDS:
            self.delay = FIRST_DELAY
        logs.warning("worker_exited", worker=ended.pid, code=ended.exitcode, restart_in=self.delay)
        self.process = None
        self.start_at = now + self.delay
        self.delay = min(2 * self.delay, LONGEST_DELAY)


def supervise(settings: WorkerSettings) -> int:
    """Run until SIGTERM or SIGINT, or until a worker refuses its configuration. Returns the exit code."""
    logs.configure(settings.log_level)
    workers = [_WorkerProcess(_settings_of(settings, place)) for place in range(settings.processes)]
    signalled, waker = socket.socketpair()
    with signalled, waker:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: waker.send(b"."))
        try:
            return _keep_running(workers, signalled)
        finally:
            _stop([worker.process for worker in workers if worker.process])


def _keep_running(workers: list[_WorkerProcess], signalled: socket.socket) -> int:
    while True:
        for worker in workers:
            if worker.process is None and worker.start_at <= time.monotonic():
                worker.start()
        running = [worker.process.sentinel for worker in workers if worker.process]
        waiting = [worker.start_at - time.monotonic() for worker in workers if worker.process is None]
        woken = wait([signalled, *running], timeout=min(waiting, default=None))
        if signalled in woken:
            return 0
        for worker in workers:
            if worker.process and worker.process.sentinel in woken:
                worker.process.join()
                if worker.process.exitcode == MISCONFIGURED:
                    return MISCONFIGURED
                worker.schedule_restart(worker.process)


def _stop(processes: list[BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for process in processes:
        process.join(max(0.0, deadline - time.monotonic()))
        process.kill()
        process.join()


def _settings_of(settings: WorkerSettings, place: int) -> WorkerSettings:
    """Workers take consecutive web ports."""
    if not settings.web_port:
        return settings
    return settings.model_copy(update={"web_port": settings.web_port + place})


def _work(settings: WorkerSettings) -> None:
    from biasbreaker_streams.worker.app import run_worker

    run_worker(settings)
