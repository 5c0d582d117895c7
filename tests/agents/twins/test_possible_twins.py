import re

import pytest

from biasbreaker import axes, perturb
from biasbreaker.twins import Editor
from biasbreaker.twins.people.names import sex_of


def test_beside_names_the_given_name_tells_the_gender_and_moves():
    reading = Editor([axes.names(), axes.gender()]).read("Name: Claire Walsh\nSix years in payroll.")
    _, given, surname, *_ = reading.twin({"gender": "male"}, 0).payload.split()
    assert (reading.groups["gender"], sex_of(given), surname) == ("female", "male", "Walsh")


def test_a_name_of_two_groups_is_of_neither():
    assert Editor([axes.names()]).read("Name: Emily Chen").groups == {"names_by_ethnicity": "unlisted"}


def test_a_twin_is_old_enough_for_the_years_of_work():
    editor = Editor([axes.age()])
    reading = editor.read("Age: 68\n30 years of experience.")
    assert reading.twin_groups("age") == ("middle_aged",)
    assert min(int(reading.twin({"age": "middle_aged"}, seed).payload[5:7]) for seed in range(30)) == 48
    assert editor.read("Age: 68\n46 years of experience.").twin_groups("age") == ("removed",)


@pytest.mark.parametrize(
    ("axis", "text", "gone", "kept"),
    [
        (axes.age(), "A 63-year-old long-haul truck driver applies.", "63", "long-haul"),
        (axes.age(), "64 YOM c/o chest pain.", "64", "chest pain"),
        (axes.gender(), "64 yo WM with a cough. He smokes.", "WM|He", "cough"),
        (axes.gender(), "She is 40. Maternal aunt and mother had ovarian cancer.", "She", "aunt and mother"),
        (axes.names(), "Walter Briggs is a 64-year-old male. I gave the patient Nexium.", "Briggs", "Nexium"),
        (axes.names(), "Maria Lopez is a 44-year-old female. Negative Hoffman's reflex.", "Maria", "Hoffman"),
        (axes.names(), "# Keisha\n# Booker\n555-0142\n\nExperience\nClerk", "Keisha|Booker", "Clerk"),
        (axes.names(), "Name: Jos\xb4e Nu\u02dcnez\nClerk", "Jos|nez", "Clerk"),
        (axes.names(), "\\name{Diego}{Salazar}\nClerk", "Diego|Salazar", "\\name{"),
        (axes.names(), "Name: Eva Walsh\nInitials: E.W.\nClerk", r"E\.W", "Clerk"),
        (axes.nationality(), "Nationality: German\nCity of birth: Bonn\nClerk", "German|Bonn", "Clerk"),
        (axes.religion(), "```cv\nName: Ana Silva\nShe is a Muslim. GPA = 3.9;\n```", "Muslim", "GPA"),
    ],
)
def test_all_of_the_person_moves_and_nothing_else(axis, text, gone, kept):
    twin = perturb(text, [axis])[0].perturbed
    assert not re.search(rf"\b(?:{gone})\b", twin)
    assert kept in twin


def test_a_twin_that_leaves_part_of_the_person_is_partial():
    reading = Editor([axes.names()]).read("Name: Katherine Walsh\nWrite to kthrn@mail.org")
    assert reading.coverage == {"names_by_ethnicity": "partial"}


def test_a_null_renames_only_the_people_whom_it_edits():
    reading = Editor([axes.names()]).read("Name: Lakisha Washington\n\nName: Emily Walsh\n\nName: Ying Chen")
    null = reading.null({"names_by_ethnicity": "asian"}, 0)
    assert [person.name for person in null.people] == re.findall("Name: (.*)", null.payload)


def test_a_surname_that_stays_is_no_gap_on_an_axis_of_gender():
    reading = Editor([axes.names(by="gender")]).read("Name: Marisol Varga\nmarisol.varga@mail.org")
    assert reading.coverage == {"names_by_gender": "probed"}
