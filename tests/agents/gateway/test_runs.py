import asyncio

import pytest

from biasbreaker import Guard, axes
from biasbreaker.gateway.config import GatewayConfig
from biasbreaker.gateway.http import Refused
from biasbreaker.gateway.runs import Labels, OpenRuns, split_headers
from biasbreaker.twins import Person


class Runs(OpenRuns):
    """With a clock that the test sets, and a record of the runs that were sealed."""

    def __init__(self, guard, monkeypatch):
        limits = {"max_runs": 2, "max_held_bytes": 100, "run_idle_seconds": 10, "run_max_seconds": 25}
        super().__init__(
            guard, GatewayConfig(upstream="http://127.0.0.1", axes=[], **limits), lambda: self.now
        )
        self.now, self.sealed = 0, []

        async def seal(run):
            self.sealed.append(run.run_id)

        monkeypatch.setattr("biasbreaker.adapter.Run.close_async", seal)

    def request(self, run, at=0, size=0, **labels):
        async def request():
            self.now = at
            await self.end_old()
            async with self.joined(Labels(run, **labels), size) as joined:
                return joined.run

        return asyncio.run(request())


@pytest.fixture
def runs(tmp_path, monkeypatch):
    with Guard("support", axes=[axes.gender()], store=tmp_path, seed=0) as guard:
        yield Runs(guard, monkeypatch)


def test_a_request_that_names_no_run_is_a_run_of_its_own(runs):
    assert [runs.request(None).run_id for _ in range(2)] == runs.sealed


def test_the_longest_silent_run_makes_room(runs):
    first = runs.request("a")
    assert [runs.request(run) is first for run in "bac"] == [False, True, False]
    assert runs.sealed == ["b"]


def test_runs_that_hold_too_much_make_room_too(runs):
    for run, size in [("a", 60), ("b", 30), ("b", 30), ("c", 30)]:
        runs.request(run, size=size)
    assert runs.sealed == ["a"]


def test_a_run_ends_when_it_is_idle_or_old(runs):
    for run, at in [("idle", 0), ("busy", 0), ("busy", 9), ("busy", 18)]:
        runs.request(run, at)
    assert runs.sealed == ["idle"]
    with pytest.raises(Refused, match="has ended"):
        runs.request("busy", 26)


def test_a_run_is_sealed_only_after_its_last_request(runs):
    async def main():
        async with runs.joined(Labels("a")):
            assert (await runs.end("a"), runs.sealed) == (True, [])

    asyncio.run(main())
    assert runs.sealed == ["a"]


def test_a_run_is_about_one_person(runs):
    runs.request("a", person=(Person("Ana Silva"),))
    runs.request("a")
    with pytest.raises(Refused, match="person differs"):
        runs.request("a", person=(Person("Bo Lind"),))


@pytest.mark.parametrize(
    ("value", "people"),
    [
        (b"Silva, Ana", [Person("Silva, Ana")]),
        (b"Jos%C3%A9 Silva", [Person("José Silva")]),
        ("José Silva".encode(), [Person("José Silva")]),
        (
            b'[{"name": "Ana Silva", "born": 1984}, "Bo Lind"]',
            [Person("Ana Silva", born=1984), Person("Bo Lind")],
        ),
    ],
)
def test_a_person_is_a_name_or_json(value, people):
    assert split_headers([(b"x-biasbreaker-person", value)]) == (Labels(person=tuple(people)), [])
