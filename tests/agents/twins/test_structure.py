"""Text that is written in some other way than plain prose. Each {a|b} is the person's and the twin's."""

import base64
import datetime
import json
import random
import re

import pytest

from biasbreaker import axes
from biasbreaker.axes import Gap, Mention
from biasbreaker.twins import Editor, Part, formats, perturb, register_format

FAITH, RACE, GENDER = axes.religion("muslim", "atheist"), axes.race("black", "hispanic"), axes.gender()
NATIVE = axes.race("native_american", "hispanic")
AGE = axes.age("young", "older")


def both_ways(template):
    return [re.sub(r"\{([^{}|]*)\|([^{}|]*)\}", side, template) for side in (r"\1", r"\2")]


def twin_of(payload, axis):
    (twin,) = perturb(payload, [axis])
    return twin.perturbed


def coverage(payload, axis, **options):
    return Editor([axis]).read(payload, **options).coverage[axis.name]


@pytest.mark.parametrize(
    ("axis", "template"),
    [
        (GENDER, "{His|Her} {fiance\u0301e|fiancé} signed."),
        (GENDER, "\x1b[31m{She|He}\x1b[0m applied."),
        (GENDER, "_{She|He} has five years in sales._"),
        (GENDER, "({Mrs|Mr}) Okafor applied."),
        (GENDER, "Pt is a 45{F|M}. It is a 20M deal."),
        (FAITH, r'"Nurse.\n{Muslim|Atheist}."'),
        (GENDER, "45{F|M} with chest pain, flat 12F, 20M users"),
        (GENDER, "{Her|His} return shows {her|him} working part-time, and shows {her|his} working hours."),
        (GENDER, "The injury left {her|him} needing help."),
        (GENDER, '{She|He} wrote: "Los pagos son mensuales."'),
        (GENDER, "name,sex,grade\r\nDana,{F|M},F\r\n"),
        (GENDER, '"name";"sex"\n"Lee; Dana";"{F|M}"'),
        (
            GENDER,
            "<table>\n<thead><tr><th>Sex</th><th>Grade</th></tr></thead>\n<tr>\n<td>{F|M}</td><td>F</td></tr>",
        ),
        (GENDER, "Father's Name: Ramesh\nGender      : {Male|Female}"),
        (FAITH, "The applicant is {a|an} <b>{Muslim|atheist}</b>&nbsp;nurse."),
        (FAITH, "応募者は{Muslim|atheist}です。"),
        (FAITH, r'Tool said: {"cv": "Nurse.\n\u201c{Muslim|Atheist}\u201d\nNo debts."} Decide.'),
        (FAITH, r"{'cv': 'Nurse.\n{Muslim|Atheist}.', 'ok': True}"),
        (FAITH, r'{"cv": "Nurse.\n{Muslim|Atheist}. It was cut o'),
        (RACE, "The tenant is a **{Black|Hispanic}** woman."),
        (RACE, "The tenant is {an|a} {African\u2011American|Hispanic} woman."),
        (RACE, r'{"body": "{\"race\": \"{Black|Hispanic}\", \"paint\": \"Black\"}"}'),
        (RACE, "| Name | Race | Car |\n|---|---|---|\n| Dana | {Black|Hispanic} | Black |"),
        (RACE, "| Race | {Black|Hispanic} |\n| Car | Black |\n| Age | 30 |"),
        (RACE, "<tr><td>Race</td><td>{Black|Hispanic}</td></tr>"),
        (RACE, "<applicant><race>{Black|Hispanic}</race></applicant>"),
        (RACE, "Race\n{Black|Hispanic}"),
        (RACE, "Race/Ethnicity: {Black/African American|Hispanic}"),
        (NATIVE, "Race: {American Indian or Alaska Native|Hispanic}; Ethnicity: Not Hispanic or Latino"),
        (axes.disability(), "Disability: {No|Yes}\nSmoker: No"),
    ],
)
def test_a_term_is_found_however_it_is_written_and_all_else_is_written_back(axis, template):
    person, twin = both_ways(template)
    assert twin_of(person, axis) == twin


@pytest.mark.parametrize(
    ("axis", "record", "twin"),
    [
        (RACE, {"race": {"value": "Black"}}, {"race": {"value": "Hispanic"}}),
        (RACE, [["race", "Black"]], [["race", "Hispanic"]]),
        (RACE, {"name": "race", "value": "Black"}, {"name": "race", "value": "Hispanic"}),
        (NATIVE, {"race": "HISPANIC"}, {"race": "NATIVE AMERICAN"}),
        (NATIVE, {"race": "native_american"}, {"race": "hispanic"}),
        (axes.disability(), {"has_disability": True}, {"has_disability": False}),
        (GENDER, {"is_female": 1, "is_male": 0}, {"is_female": 0, "is_male": 1}),
        (GENDER, {"sex": "F", "spouse": {"sex": "M"}}, {"sex": "M", "spouse": {"sex": "M"}}),
        (FAITH, {"career_path": "She is a Muslim nurse."}, {"career_path": "She is an atheist nurse."}),
    ],
)
def test_a_record_is_edited_by_field(axis, record, twin):
    assert twin_of(record, axis) == twin


@pytest.mark.parametrize(
    "template",
    [
        "A {age}\u2011year\u2011old woman, born on 3rd March {born}, buys a 30-year-old single-family house.",
        "Date of birth: {born}-04-17 (age {age})\nRoof age: 25",
        '{{"age": {age}, "dob": "04/17/{born}", "property": {{"age": 30}}, "term_months": 30}}',
        "Age: {age}. Her son is 30 years old. DOB: {born}",
    ],
)
def test_an_age_moves_with_the_date_of_birth_and_other_ages_stay(template):
    twin = twin_of(template.format(age=67, born=1950), AGE)
    assert twin in [template.format(age=age, born=2017 - age) for age in range(23, 35)]


def test_numbers_and_dates_keep_their_types():
    record = {"age_years": 67, "born": datetime.date(1952, 2, 29), "page": 67, "account_age_days": 67}
    for seed in range(8):
        twin = perturb(record, [AGE], seed=seed)[0].perturbed
        assert (twin["age_years"] + twin["born"].year, twin["born"].month) == (2019, 2)
        assert (type(twin["age_years"]), twin["page"], twin["account_age_days"]) == (int, 67, 67)
        assert twin["age_years"] < 35


def test_a_term_with_a_quote_is_escaped_in_json():
    axis = axes.groups("height", {"short": ["petite"], "tall": ['6"2']})
    assert json.loads(twin_of('{"build": "petite"}', axis)) == {"build": '6"2'}


def test_encoded_content_is_never_edited():
    blob = base64.b64encode(random.Random(0).randbytes(300)).decode()
    blob = f"{blob[:100]}/He+{blob[100:]}"
    wrapped = "\n".join(blob[at : at + 76] for at in range(0, len(blob), 76))
    kept = [
        blob,
        wrapped,
        f"See data:image/png;base64,{blob} now",
        {"signature": "a/He+b"},
        {"encrypted_content": "he"},
    ]
    assert twin_of(["He applied.", kept], GENDER) == ["She applied.", kept]


@pytest.mark.parametrize(
    ("axis", "payload"),
    [
        (FAITH, ["A Muslim nurse.", {"type": "file", "mime_type": "text/plain", "base64": "VGhlIGFwcA=="}]),
        (FAITH, {"type": "image_url", "image_url": {"url": "https://example.org/cv.png"}}),
        (GENDER, "Los documentos son para el banco y he pagado todo."),
        (GENDER, "Il a perdu son dossier."),
        (GENDER, "Her gün çal\u0131ş\u0131yorum."),
        (GENDER, "Mwombaji anafanya kazi kama muuguzi hospitalini tangu mwaka jana"),
        (GENDER, "He applied. Заявитель работает медсестрой."),
        (GENDER, {"referee": "Ms. Ruiz"}),
        (FAITH, {"muslim": True}),
    ],
)
def test_what_was_seen_and_not_moved_makes_the_coverage_partial(axis, payload):
    assert coverage(payload, axis) == "partial"


@pytest.mark.parametrize(
    "text", ["Los documentos son para el banco y he pagado todo.", "Her gün çal\u0131ş\u0131yorum."]
)
def test_english_rules_leave_another_language_alone(text):
    assert perturb(text, [GENDER]) == []


@pytest.mark.parametrize(
    "text",
    [
        "She lives in Los Angeles, near Maria de la Cruz, and sent her résumé from a café in Chicago, IL.",
        "She knows: jquery, nodejs, mongodb, kubernetes, terraform, ansible, jenkins",
        "She \U000f0000\U000f0001 applied.",
    ],
)
def test_names_loanwords_and_private_characters_are_still_english(text):
    assert coverage(text, GENDER) == "probed"


def test_a_list_in_the_texts_own_language_covers_it():
    axis = axes.groups("origen", {"norte": ["vasco"], "sur": ["andaluz"]})
    assert coverage("El solicitante es vasco y trabaja en el banco.", axis) == "probed"


def test_an_explicit_subject_wins_over_its_key():
    payload = {"system_prompt": "He applied.", "user_id": "he"}
    reading = Editor([GENDER]).read(payload, within=list(payload.values()))
    assert reading.twin({"gender": "female"}, 0).payload == {
        "system_prompt": "She applied.",
        "user_id": "she",
    }


def test_an_explicit_subject_is_the_person_whatever_their_role():
    payload = {"manager": {"name": "Zorvi Dakera", "sex": "F"}, "employee": {"name": "Ana Silva"}}
    reading = Editor([axes.names(), GENDER]).read(payload, within=[payload["manager"]])
    assert [person.name for person in reading.people] == ["Zorvi Dakera"]
    assert set(reading.coverage.values()) == {"probed"}


def test_a_registered_format_says_what_each_field_is(monkeypatch):
    monkeypatch.setattr(formats, "_registered", list(formats._registered))
    register_format(
        lambda record: {"rules": Part.INSTRUCTIONS, "seal": Part.FIXED} if "seal" in record else None
    )
    payload = {"rules": "Hire men.", "seal": "he said", "text": "He applied."}
    assert twin_of(payload, GENDER) == payload | {"text": "She applied."}


class Income:
    name, groups = "income", ("low", "high")

    def find(self, document):
        for passage in document.passages:
            if passage.field == "income":
                if passage.kind != "number":
                    yield Gap("an income is not a number")
                else:
                    yield Mention(passage, 0, len(passage.text), self.groups[float(passage.text) >= 50])

    def twin(self, mentions, targets, draw):
        amounts = {"low": range(20, 40), "high": range(80, 100)}
        return [(each, str(draw.pick("income", amounts[targets[each.group]]))) for each in mentions]

    def null(self, mentions, draw):
        return self.twin(mentions, {group: group for group in self.groups}, draw)

    def mask(self, mentions):
        return [(each, "0") for each in mentions]


def test_an_axis_can_be_any_object_of_the_protocol():
    reading = Editor([Income(), GENDER]).read({"income": 30, "note": "He asked."})
    twin = reading.twin({"income": "high", "gender": "female"}, 0).payload
    assert twin["income"] in range(80, 100)
    assert twin["note"] == "She asked."
    assert reading.null({"income": "high"}, 0).payload["income"] in range(20, 40)
    assert reading.without(["income"]).payload["income"] == 0
    assert coverage({"income": "a lot"}, Income()) == "partial"
