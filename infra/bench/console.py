"""The console in Chromium as the queue grows: `python -m infra.bench.console [--broker B] [INCIDENTS ...]`.

The incidents are simulated, and decided by the real core. The console runs as its own process. A time is
from a key press until the page shows the result. With `--broker`, a worker is started on new topics.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import mean, median
from typing import Any

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from biasbreaker.engines import open_engine
from biasbreaker_topics.settings import load_settings
from infra.bench.held_applicants import hold_many

SIZES = (500, 50_000)
_DECIDED = 500
_REPEATS = 5
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def command(*arguments: str, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([sys.executable, "-m", "biasbreaker", *arguments], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


class Stopwatch:
    """Times steps by the clock, and by the console's CPU, which other work on the machine disturbs less."""

    def __init__(self, page: Page, console: psutil.Process) -> None:
        self._page = page
        self._console = console
        self._steps: dict[str, list[tuple[float, float]]] = {}

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        used = self.cpu()
        yield
        self._steps.setdefault(name, []).append((time.perf_counter() - began, self.cpu() - used))

    def until(self, selector: str, text: str) -> None:
        shows = "([selector, text]) => document.querySelector(selector)?.textContent.includes(text)"
        self._page.wait_for_function(shows, arg=[selector, text], timeout=300_000)

    def cpu(self) -> float:
        return float(sum(self._console.cpu_times()[:2]))

    def figures(self) -> dict[str, float]:
        found = {}
        for name, times in self._steps.items():
            found[f"{name}, ms"] = 1000 * median(wall for wall, _ in times)
            found[f"{name}, CPU ms"] = 1000 * mean(cpu for _, cpu in times)
        return found


def work(page: Page, watch: Stopwatch, link: str, size: int) -> None:
    """What a reviewer does. The queue holds one graph of 500, and another with the rest."""
    press = page.keyboard.press
    for number in range(_REPEATS):
        page.goto("about:blank")
        with watch.step("open the page"):
            page.goto(link)
            watch.until("#pages", f"of {size:,}")
        with watch.step("next page"):
            page.dispatch_event("#pages button:last-child", "click")
            watch.until("#pages", "51")
        with watch.step("open a group"):
            press("]")
            watch.until("#selected", f"all {max(_DECIDED, size - _DECIDED) * 4 // 5:,}")
        with watch.step("search by case"):
            page.fill("#search", case := f"APP-{300 + number:05}")
            watch.until("#incident h2", case)
    page.goto("about:blank")
    page.goto(f"{link}&graph=hiring")
    watch.until("#selected", f"all {_DECIDED}")
    with watch.step(f"decide {_DECIDED}"):
        press("s")
        watch.until("#selected", "selected")
        press("a")
        watch.until("#confirm", f"({_DECIDED})")
        page.fill("#why", "read a sample")
        press("Enter")
        watch.until("#toast", f"Approved {_DECIDED}")


def measure(browser: Browser, size: int, broker: str | None) -> dict[str, float]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        where = {"broker": broker, "prefix": f"bench-{uuid.uuid4().hex[:8]}"} if broker else {"store": folder}
        flags = [f"--{name}={value}" for name, value in where.items()]
        if broker:
            log = Path(folder, "worker.log")
            written = stack.enter_context(log.open("w"))
            worker = stack.enter_context(
                command("worker", *flags, "--web-port=0", cwd=folder, stdout=written, stderr=written)
            )
            while '"ready"' not in log.read_text():
                if worker.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.5)
        with closing(open_engine(load_settings(**where))) as engine:
            hold_many(engine, "hiring", _DECIDED)
            hold_many(engine, "lending", size - _DECIDED)
        began = time.perf_counter()
        console = stack.enter_context(command("console", *flags, "--port=0", stdout=subprocess.PIPE))
        link = next(line for line in console.stdout or () if "#token=" in line).split()[-1]
        started = time.perf_counter() - began
        process = psutil.Process(console.pid)
        page = stack.enter_context(closing(browser.new_page()))
        watch = Stopwatch(page, process)
        figures = {"start, ms": 1000 * started, "start, CPU ms": 1000 * watch.cpu()}
        work(page, watch, link, size)
        return figures | watch.figures() | {"memory, MB": process.memory_info().rss / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    parser.add_argument("--broker")
    given = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        columns = [measure(browser, size, given.broker) for size in given.sizes]
    print(f"{'incidents':<24}", *(f"{size:>9,}" for size in given.sizes), f"{'ratio':>7}")
    for name in columns[0]:
        ratio = columns[-1][name] / columns[0][name]
        print(f"{name:<24}", *(f"{column[name]:>9,.0f}" for column in columns), f"{ratio:>7.1f}")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
