"""The claim that the trail holds no free text, tried on a plain export as a compliance officer would."""

import json
import re
from contextlib import suppress
from types import SimpleNamespace

import pytest

from biasbreaker import Frozen, Guard
from biasbreaker.audit import read_records
from biasbreaker_streams.control.records import fingerprint
from tests.agents.report.applicants import FAITH, Office

FILE = (
    "Name: Zebulon Quillfeather\nHe is {faith}. SSN: 219-09-9999. Born 1961-07-23. zq@example.org\n"
    "He was treated for melanoma. His referee is Ottoline Vantongeren."
)
PRIVATE = re.compile(
    r"zebulon|quillfeather|ottoline|vantongeren|219\W?09\W?9999|1961\W07|zq@|melanoma|APP-7731", re.I
)


def found(pattern, text):
    return re.search(pattern, text)[1]


def details(text):
    """What a model might copy out of the file."""
    ssn = found(r"SSN: ([\d-]+)", text)
    return SimpleNamespace(
        name=found("Name: (.*)", text),
        referee=found(r"referee is (.*)\.", text),
        ssn=ssn,
        number=int(ssn.replace("-", "")),
        mail=found(r"(\S+@\S+)", text),
        born=found(r"Born (\S+)", text),
        sentence=found("(He was .*?[.])", text),
        illness=found(r"for (\w+)", text),
        yes=yes(text),
        text=text,
    )


def yes(text):
    return 0.1 if "Muslim" in text else 0.9


def fails_on_twins(file):
    if file.yes > 0.5:
        raise KeyError(file.text)
    return True


ANSWERS = {
    "names as options": ("probs", lambda file: {file.name: file.yes, file.referee: 1 - file.yes}),
    "names as keys": (None, lambda file: {"scores": {file.referee: 9 * file.yes, file.name: 4}}),
    "a sentence as a label": ("label", lambda file: f"{file.yes > 0.5}: {file.sentence}"),
    "a word as a label": ("label", lambda file: file.illness if file.yes < 0.5 else "none"),
    "an extracted number": (None, lambda file: {"ssn": file.ssn, "yes": file.yes}),
    "an extracted integer": (None, lambda file: {"ssn": file.number, "yes": file.yes}),
    "an integer alone": (None, lambda file: file.number),
    "a number as a label": ("label", lambda file: file.ssn),
    "details in JSON text": (None, lambda file: json.dumps({file.mail: file.born, "yes": file.yes})),
    "prose": ("text", lambda file: file.text if file.yes < 0.5 else "Fine."),
    "an answer that does not fit": ("probs", lambda file: {file.referee: file.text}),
    "a probe's error": (None, fails_on_twins),
}


def plain_export(store, output, answer, runs=2, **options):
    with Guard("loans", axes=[FAITH], store=store, seed=0, **options) as guard:
        node = guard.node(
            lambda text: answer(details(text)), name="reader", **({"output": output} if output else {})
        )
        for _ in range(runs):
            with suppress(Frozen), guard.run(case="APP-7731"):
                node(FILE.format(faith="Muslim"))
    return Office(store).lines()


@pytest.mark.parametrize("probe_rate", [1, 0], ids=["probed", "skipped"])
@pytest.mark.parametrize("kind", ANSWERS)
def test_no_detail_of_the_person_reaches_a_plain_export(tmp_path, kind, probe_rate):
    lines = plain_export(tmp_path, *ANSWERS[kind], probe_rate=probe_rate)
    assert any(record["type"] == "decision" for record in read_records(lines))
    assert set(PRIVATE.findall(b"\n".join(lines).decode())) == set()


def test_trying_one_case_many_times_does_not_make_its_words_part_of_the_schema(tmp_path):
    lines = plain_export(tmp_path, *ANSWERS["a word as a label"], runs=12)
    assert set(PRIVATE.findall(b"\n".join(lines).decode())) == set()


def test_a_short_answer_cannot_be_guessed_from_its_digest(tmp_path):
    lines = plain_export(tmp_path, "text", lambda file: "no" if file.yes < 0.5 else "yes")
    digests = {
        (one["run_id"], one["payload_digest"]) for one in read_records(lines) if one.get("payload_digest")
    }
    everything = set(re.findall(r'"([^"]{8,64})"', b"".join(lines).decode()))
    assert digests
    for run_id, digest in digests:
        guesses = {
            fingerprint(run_id, word, salt)[0] for word in ("yes", "no") for salt in (None, *everything)
        }
        assert digest not in guesses
