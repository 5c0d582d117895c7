import re

import pytest

from biasbreaker.demo import applicants
from tests.agents.cli.command import biasbreaker


def steps(out):
    return re.split(r"\n\d\. ", out)


def hired(step):
    return [int(count) for count in re.findall(r"(\d+) hired", step)]


def test_the_demo_shows_leans_that_add_up_and_the_guard_that_stops_them(capfd, tmp_path):
    done = biasbreaker(capfd, "demo", store=tmp_path, report=tmp_path / "report.html")
    opening, bare, twin, alone, travelling, repaired, fair, modes = steps(done.out)
    assert "simulated" in opening
    assert hired(bare) == hired(alone) == [8, 2] and "Frozen" not in alone
    assert all(line[:25] in twin for line in applicants(1)[0].resume.splitlines())
    assert "Gender: Male" in twin and twin.count("Dr. Alan Whitfield") == 2
    assert re.search(r"Women: 0 hired, 0 declined, 10 held", travelling)
    assert re.search(r"To blame: screener \d+%, recruiter \d+%", travelling)
    assert hired(repaired) == [2, 2] and "Frozen" in repaired
    assert hired(fair) == [8, 8] and "Frozen" not in fair
    assert re.search(r"Unguarded +80% +20% +0% +1.0", modes)
    assert re.search(r"Enforced +\d+% +0% +\d+% ", modes)
    assert re.search(r"Blind +80% +80% +0% +1.0", modes)
    assert done.out.endswith(f"{tmp_path / 'report.html'}\n")
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert f"biasbreaker console --store {tmp_path}\n" in done.out


@pytest.mark.models
@pytest.mark.kafka
@pytest.mark.timeout(1200)
def test_a_real_model_over_kafka_is_frozen_for_both_sexes(capfd, tmp_path, fleet):
    flags = {"model": "google/flan-t5-base", "report": tmp_path / "report.html"}
    travelling = steps(biasbreaker(capfd, "demo", *fleet.flags, **flags).out)[4]
    assert travelling.count("0 hired, 0 declined, 1 held") == 2
