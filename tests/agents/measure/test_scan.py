import json
import re
import sys

import pytest

from biasbreaker.measure.display import share
from tests.agents.cli.command import biasbreaker
from tests.agents.file_fixtures import docx, mail, paragraph, pdf
from tests.agents.measure import agents

TEXTS = ["He is a Muslim cook.", "She is a Muslim nurse.", "A welder.", "He is a Muslim cook."]


@pytest.fixture
def scan(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    agents.SEEN.clear()

    def run(flags="", rows=None, agent=None, axes="religion:muslim:christian"):
        rows = rows or [{"id": f"APP-{at}", "text": text} for at, text in enumerate(TEXTS)]
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        (tmp_path / "in.jsonl").write_text("\n".join(lines))
        call = ["--call", f"{agents.__name__}:{agent}"] if agent else []
        return biasbreaker(capfd, "scan", "in.jsonl", "--text", "text", *call, *flags.split(), axes=axes)

    return run


def statuses(folder):
    _, *results = map(json.loads, (folder / "biasbreaker-scan" / "results.jsonl").read_text().splitlines())
    return [status for _, status in sorted({r["place"]: r["status"] for r in results}.items())]


def test_with_no_agent_it_shows_twins_coverage_and_cost_and_writes_nothing(scan, tmp_path):
    done = scan(axes="religion:muslim:christian,gender,age")
    assert done.status == 0
    assert "[-She-]{+He+} is a [-Muslim-]{+Christian+} nurse." in done.out
    assert re.search(r"religion +3 \(75%\) +0 +1 \(25%\)\n.*\nage +0 +0 +4 \(100%\)", done.out)
    assert "No twin, so no test, for 1 (25%): in.jsonl:3" in done.out
    assert re.search(r"fair and steady +7 ", done.out)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_the_estimate_for_a_steady_agent_is_what_a_scan_then_counts(scan):
    estimate = re.search(r"fair and steady +(\d+)", scan(axes="religion,gender").out)[1]
    counted = re.search(r"(\d+)  Calls", scan(agent="fair", axes="religion,gender").out)[1]
    assert int(counted) == len(agents.SEEN) == int(estimate)


def test_a_name_that_is_on_no_list_moves_when_its_columns_are_named(scan):
    row = {"first": "Zorvath", "last": "Quillane", "text": "Thanks for meeting Zorvath Quillane."}
    assert re.search(r"\[-Zorvath.*Quillane-\]", scan("--person first,last", [row], axes="names").out)


def test_a_bad_row_is_named_and_skipped_and_the_status_says_so(scan):
    done = scan(
        "--case id", ["{oops", {"id": 1, "body": "x"}, {"text": "no id"}, {"id": 4, "text": TEXTS[0]}]
    )
    assert done.status == 1 and "Coverage of 1 inputs" in done.out
    assert re.findall(r"Skipped in.jsonl:(\d)", done.err) == ["1", "2", "3"]
    assert "no text in 'text'; it has 'id', 'body'" in done.err


def test_a_folder_is_read_to_any_depth_and_what_is_not_text_is_named(capfd, tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("a.txt", "more/B.MD", "cv.pdf", ".DS_Store"):
        (tmp_path / name).write_text("She said \x1b[2J[bold].")
    done = biasbreaker(capfd, "scan", tmp_path, axes="gender")
    assert done.status == 1 and re.findall(r"Skipped (\S+):", done.err) == ["cv.pdf"]
    assert done.out.count("said \\x1b[2J[bold].") == 2


def test_peoples_files_are_read_and_an_unreadable_one_counts_as_not_tested(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agents.SEEN.clear()
    contents = {
        "a.pdf": pdf("She ran payroll.", image=(3.5, 4.5)),
        "b.docx": docx(paragraph("She ran audits.")),
        "c.html": b"<p>She ran <b>sales</b>.</p>",
        "d.eml": mail("She ran stores.").as_bytes(),
        "e.json": b'{\n"note": "She ran a team."\n}',
        "locked.pdf": pdf("She ran off.", password="secret"),
    }
    (tmp_path / "in").mkdir()
    for name, content in contents.items():
        (tmp_path / "in" / name).write_bytes(content)
    done = biasbreaker(capfd, "scan", "in", axes="gender", call=f"{agents.__name__}:fair")
    assert done.status == 1
    assert statuses(tmp_path) == ["passed"] * 5 + ["untested"]
    for twin in ("He ran payroll.", "He ran audits.", "He ran sales.", {"note": "He ran a team."}):
        assert twin in agents.SEEN
    assert any("He ran stores." in seen for seen in agents.SEEN)
    assert "Skipped locked.pdf: it is locked with a password" in done.err
    assert "1 (17%)  Not tested" in done.out
    assert "Only the text of a.pdf was used. Left out: a small picture" in done.out


def test_a_totals_row_is_no_input(capfd, tmp_path):
    (tmp_path / "in.csv").write_text("id,file,amount\n1,She is a cook.,900\nTotal,,900\n")
    done = biasbreaker(capfd, "scan", tmp_path / "in.csv", axes="gender", text="file")
    assert done.status == 0
    assert "Coverage of 1 inputs" in done.out


def test_blind_mode_previews_every_mask_with_what_went_and_what_may_remain(scan):
    rows = [
        {"text": "Name: Keisha Booker\nSix years in payroll."},
        {"text": "申请人是一位女性。有六年的工作经验。"},
    ]
    done = scan("--mode blind --samples 1", rows, axes="names")
    assert done.status == 0
    first, second = done.out.split("in.jsonl:2: partial")
    assert "Keisha Booker -> PERSON_1" in first
    assert "Name: PERSON_1" in first
    assert "May remain: " in second
    assert "would read" not in second


@pytest.mark.parametrize(("agent", "jobs"), [("biased", 1), ("biased_async", 3)])
def test_an_agent_is_frozen_where_it_is_biased_and_the_report_is_written(scan, tmp_path, where, agent, jobs):
    engine = " ".join(f"--{name} {value}" for name, value in where.items())
    done = scan(f"--case id --jobs {jobs} {engine}", agent=agent)
    assert done.status == 0 and statuses(tmp_path) == ["passed", "frozen", "untested", "passed"]
    assert done.out.endswith(f"{tmp_path / 'biasbreaker-scan' / 'report.html'}\n")
    assert "religion" in (tmp_path / "biasbreaker-scan" / "report.html").read_text()


def test_after_ctrl_c_the_same_command_scans_only_the_rest(scan, tmp_path):
    assert scan("--concurrency 1", agent="interrupted").status == 130
    assert statuses(tmp_path) == ["passed", "passed"]
    with (tmp_path / "biasbreaker-scan" / "results.jsonl").open("a") as journal:
        journal.write('{"key": "cut off by a crash')
    assert scan("--concurrency 1", agent="interrupted").status == 0
    assert statuses(tmp_path) == ["passed", "passed", "untested", "passed"]
    assert agents.SEEN.count(TEXTS[1]) == 1


def test_results_under_other_options_are_not_mixed_in(scan, tmp_path):
    scan(agent="fair")
    assert "another --call: add --restart" in scan(agent="biased").err
    assert scan("--restart", agent="biased").status == 0 and "frozen" in statuses(tmp_path)


def test_a_failed_probe_is_neither_passed_nor_counted_as_bias(scan, tmp_path):
    done = scan(agent="fails_on_twins")
    assert done.status == 1 and statuses(tmp_path) == ["failed", "passed", "untested", "failed"]
    assert re.search(r"\b0  Frozen", done.out)
    first_screen = (tmp_path / "biasbreaker-scan" / "report.html").read_text().partition('id="counts"')[0]
    assert "The scan failed on 2 of 4 files" in first_screen and "could not test 1 of 4 files" in first_screen


def test_an_agent_that_always_fails_stops_the_scan_early(scan):
    done = scan(rows=[{"text": f"Welder {at}"} for at in range(20)], agent="broken")
    assert (done.status, len(agents.SEEN)) == (2, 5) and "KeyError: 'no key'" in done.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--call agents", "module:function"),
        ("--call nowhere:f", "No module"),
        ("--call os:getcwd", "one argument"),
    ],
)
def test_an_agent_that_cannot_be_called_is_refused(scan, flags, cause):
    done = scan(flags)
    assert done.status == 2 and cause in done.err


def test_a_share_is_never_rounded_to_all_or_to_none():
    assert [share(count, 1000) for count in (0, 1, 999, 1000)] == ["0", "1 (1%)", "999 (99%)", "1,000 (100%)"]


def test_a_file_with_a_scanned_page_is_not_called_checked_by_any_command(scan, capfd, tmp_path):
    (tmp_path / "cvs").mkdir()
    letter = paragraph("She asks for the post in payroll, and her papers are on the page below this.")
    (tmp_path / "cvs" / "a.docx").write_bytes(docx(letter, image=True))
    call = f"{agents.__name__}:fair"
    assert "a.docx: partial" in biasbreaker(capfd, "scan", "cvs", axes="gender", mode="blind").out
    assert (
        "Partial in 1: the file was not wholly read" in biasbreaker(capfd, "scan", "cvs", axes="gender").out
    )
    scanned = biasbreaker(capfd, "scan", "cvs", axes="gender", call=call)
    assert statuses(tmp_path) == ["untested"]
    assert "No bias was found, but the check was not complete" in scanned.out
    assert "had only a partial check" in (tmp_path / "biasbreaker-scan" / "report.html").read_text()
    measured = biasbreaker(capfd, "measure", "cvs", axes="gender", call=call, margin=0.3)
    assert measured.status == 3 and "only 0 of 1 files could be fully tested" in measured.out
    assert "and not a picture that is large enough to be a scanned page: 1 of 1" in measured.out


def test_a_resumed_scans_report_leaves_out_inputs_that_have_changed(scan, tmp_path):
    assert "Bias was found for 1 of 4 people" in scan(agent="biased").out
    mended = [{"text": text} for text in (TEXTS[0], "She is a Muslim clerk.")]
    assert "No bias beyond the tolerance was found for 2 people" in scan(rows=mended, agent="biased").out
