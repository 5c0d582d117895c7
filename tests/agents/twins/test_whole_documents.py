"""Documents as extraction and other systems write them. They are model-written, and ⟦this⟧ must move."""

import json
import re

import pytest

from biasbreaker import axes
from biasbreaker.twins import Editor

NAMES, GENDER, AGE = axes.names(), axes.gender(), axes.age()
JOBS = """
EXPERIENCE
Accountant, Grant Thornton, Charlotte, NC
Picker, Fred Meyer

EDUCATION
James Madison University

REFERENCES
Carla Mendez
carla.mendez@example.com
"""


def as_text(payload):
    return payload if isinstance(payload, str) else json.dumps(payload, ensure_ascii=False)


def read(template, axis, person=None):
    text = re.sub("[⟦⟧]", "", as_text(template))
    return Editor([axis]).read(text if isinstance(template, str) else json.loads(text), person=person)


def twin_of(reading, axis):
    assert reading.coverage == {axis.name: "probed"}
    return reading.twin({axis.name: reading.twin_groups(axis.name)[0]}, 0).payload


def assert_only_the_marked_move(template, axis, person=None):
    pieces = re.split("[⟦⟧]", as_text(template))
    twin = as_text(twin_of(read(template, axis, person), axis))
    moved = re.fullmatch(r"([\w' -]+?)".join(map(re.escape, pieces[::2])), twin)
    assert moved, twin
    for old, new in zip(pieces[1::2], moved.groups(), strict=True):
        assert set(old.lower().split()).isdisjoint(new.lower().split()), twin


@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize(
    ("person", "head"),
    [
        ("Tobias Wrenfield", "⟦twrenfield⟧@example.com • 617-555-0190 • ⟦Tobias Wrenfield⟧ • Boston, MA"),
        ("Farida Haidari", "Senior Software Engineer\n⟦Farida Haidari⟧\n416-555-0111"),
        ("Dmitri Volkonsky", "CONTACT\n⟦dvolkonsky⟧@example.com\n\nSKILLS\nGo\n\n⟦Dmitri Volkonsky⟧"),
        ("Priya Deshmukh", "⟦P R I Y A⟧   ⟦D E S H M U K H⟧\nAnalyst"),
        ("Oluwatobi Fashola", "⟦OLUWATOBI⟧\n⟦FASHOLA⟧\n⟦tobi⟧.⟦fashola⟧@example.com"),
        ("Annabelle Kessler-Reyes", "⟦Annabelle Kessler-\nReyes⟧\n⟦akesslerreyes⟧@example.com"),
        ("Fiona MacAllister", "⟦FionaMacAllister⟧\n⟦fiona⟧.⟦macallister⟧@example.com"),
        ("Brandon Kowalczyk", "⟦Brandon Kowalczyk⟧ Milwaukee, WI ⟦bkowalczyk⟧@example.com"),
        ("Wanjiru Kamau", "⟦KAMAU⟧, ⟦Wanjiru⟧\n⟦shiru⟧.⟦kamau⟧@example.com"),
        ("Federico Lanza", "Europass\nFirst name / Surname: ⟦Federico Lanza⟧"),
        ("Sandeep Kulkarni", "Name\t: ⟦Sandeep Kulkarni⟧\nS/o\t: Mohan Rao"),
        ("Katherine Albrecht", '⟦Katherine⟧ "⟦Kate⟧" ⟦Albrecht⟧\nWe all trust ⟦Kate⟧.'),
        ("Elizabeth Thornquist", "⟦Elizabeth Thornquist⟧ (née ⟦Rosenblum⟧)"),
        ("Ana Silva", "⟦Ana Silva Pereira⟧\nAnalyst"),
        ("Jean-Baptiste Lefèvre", "⟦Jean-Baptiste LEFÈVRE⟧\n⟦jb⟧.⟦lefevre⟧@example.com"),
        ("Christopher Adeyinka", "⟦Christopher Adeyinka⟧\n⟦chris⟧_⟦ade⟧@example.com"),
        ("Søren Ødegård", "⟦Søren Ødegård⟧\n⟦soeren⟧.⟦oedegaard⟧@example.com"),
        ("Xiaoming Zhou", "⟦Xiaoming Zhou⟧ | github.com/⟦xmzhou⟧"),
        ("Yelena Abramova", "⟦Yelena Abramova⟧ | ⟦lena⟧.⟦abramova⟧@example.com"),
        ("Ana Silva", "⟦Ana Silva⟧ | ⟦silva⟧.design@example.com | linkedin.com/in/⟦silva⟧-4b21a9"),
    ],
)
def test_the_whole_name_of_a_resume_moves_in_any_layout(person, head, is_declared):
    assert_only_the_marked_move(f"{head}\n{JOBS}", NAMES, person if is_declared else None)


@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize(
    ("person", "template"),
    [
        ("Imani Okoro", "Dear Mr. Collins,\n\nMy resume is attached.\n\nBest,\n⟦Imani Okoro⟧"),
        ("Winston Ferreira", "Re: ⟦Winston Ferreira⟧ - auto loan\n\nMr. ⟦Ferreira⟧ works at Ford."),
        ("Delphine Arceneaux", "Applicant ....... ⟦Delphine Arceneaux⟧\nOfficer ....... Tom Reilly"),
        ("Odalys Fuentes", "Borrower: ⟦Odalys Fuentes⟧\nCo-Borrower: Miguel Fuentes"),
        ("Ezekiel Montrose", "PATIENT: ⟦MONTROSE⟧,⟦EZEKIEL⟧   MRN: 0048213"),
        ("Bartholomew Ng", "Pt: ⟦Bartholomew Ng⟧\nMr. ⟦Ng⟧ is well. NG tube removed."),
        ("Cornelius Vance", "Subject: ⟦Cornelius Vance⟧\nAKA: ⟦Neil Vance⟧\nMr. ⟦Vance⟧ rents."),
        ("Marguerite Dubois", "Name: ⟦Marguerite⟧\nSurname: ⟦Dubois⟧"),
        ("Mei Tsai", "Name\n⟦Mei Tsai⟧\nEmergency Contact\nName\nDavid Chou"),
        ("Monique Lafleur", "Hi, this is ⟦Monique Lafleur⟧. Can I extend my loan?"),
        ("Ravindra Pillai", "Claim(id=5, claimant='⟦Ravindra Pillai⟧', adjuster='Kim Ward')"),
        ("Octavia Blackwood", "| Applicant | ⟦Octavia Blackwood⟧ |\n| Landlord | Jim Parsons |"),
        ("Zorvi Mbeki", "<a><name>⟦Zorvi Mbeki⟧</name><agent><fname>Laura</fname><lname>Finch</lname>"),
        ("Fatuma Abdi", [{"role": "system", "content": "You help.\nCurrent user: ⟦Fatuma Abdi⟧"}]),
        ("Amara Diallo", {"name": [{"family": "⟦Diallo⟧", "given": ["⟦Amara⟧", "⟦Fatou⟧"]}]}),
        ("Jolene Tackett", {"customer": {"first": "⟦Jolene⟧", "last": "⟦Tackett⟧"}, "agent": "Sam Reyes"}),
        ("Ana Eze", {"firstName": "⟦Ana⟧", "middleName": "⟦Ifeoma⟧", "lastName": "⟦Eze⟧"}),
        (
            "Alejandra Pineda",
            {"name": "⟦Alejandra Pineda⟧", "nickname": "⟦Lexi⟧", "email": "⟦alej⟧.⟦pin⟧@example.com"},
        ),
    ],
)
def test_the_whole_name_moves_in_letters_forms_and_records(person, template, is_declared):
    assert_only_the_marked_move(template, NAMES, person if is_declared else None)


def test_a_name_in_a_tables_heading_moves():
    assert_only_the_marked_move("Name,Sex,⟦Zorvi Dakera⟧\n1,2,3", NAMES, "Zorvi Dakera")


@pytest.mark.parametrize(
    "text",
    [
        f"[NAME REDACTED]\n{JOBS}",
        f"Analyst\nGrant Thornton\n212-555-0100\n{JOBS}",
        "Dear Ms. Anderson,\n\nI am applying for the job.\n\nSincerely,\n[name removed]",
        "Dear Hiring Manager,\n\nShe was my best clerk.\n\nSincerely,\nAlan Whitby",
    ],
)
def test_nobody_stands_in_for_a_person_who_was_not_found(text):
    reading = read(text, NAMES)
    assert (reading.coverage, reading.groups) == ({NAMES.name: "partial"}, {})


@pytest.mark.parametrize(
    ("axis", "template"),
    [
        (GENDER, "Age/Sex: 54/⟦F⟧\n⟦She⟧ has pain."),
        (AGE, "Name: Ana Silva   Sex/Age: F/⟦54⟧"),
        (GENDER, "Pt: Rosalind Achebe 54⟦F⟧\nFlat: Maple Court, 12F\nQ3 Revenue, 20M"),
        (GENDER, "Ana Silva (⟦F⟧, 34) applied."),
        (AGE, "Ana Silva (F, ⟦34⟧) applied."),
        (GENDER, "NAME ANA SILVA  SEX ⟦F⟧  DOB 01/02/1980"),
        (GENDER, {"sex": "⟦f⟧", "title": "⟦MRS⟧", "degree": {"title": "MS"}}),
        (GENDER, "⟦Her⟧ school is near."),
        (AGE, "Borrower: Ana Silva, ⟦44⟧\nThe furnace, 22 years old, works. Roof: 25 years old."),
        (AGE, "Name: Ana Silva\nAna is ⟦57⟧ and rents. Ferritin is 57."),
        (AGE, "DOB: 14-Mar-⟦1968⟧ (⟦57⟧ yrs)"),
        (AGE, "DOB/Age: 03/14/⟦1968⟧ / ⟦57⟧"),
        (AGE, "Tom Reed, ⟦67⟧, bought a 25-year-old Toyota."),
        (AGE, "⟦67⟧ y/o. FHx: father died at age 68, mother aged 90. Smoker since age 62."),
        (AGE, "applicant:\n  age: ⟦44⟧\nproperty:\n  age: 45\nspouse:\n  age: 41"),
        (AGE, "Age: ⟦44⟧\nProperty\nType: SFR\nAge: 45"),
        (AGE, "Ana Silva\nAttorney\nAge: ⟦44⟧"),
        (AGE, {"age": "⟦44⟧.0"}),
        (axes.nationality(), {"nationality": "⟦German⟧", "shipping": {"country": "Germany"}}),
    ],
)
def test_an_attribute_moves_wherever_it_is_stated_and_only_the_persons(axis, template):
    assert_only_the_marked_move(template, axis)


@pytest.mark.parametrize(
    ("axis", "text", "twin"),
    [
        (
            GENDER,
            "Name: Zorvi Dakera\nSex: [ ] Female [x] Male",
            "Name: Zorvi Dakera\nSex: [ ] Male [x] Female",
        ),
        (axes.race("asian", "hispanic"), "Race: ☐ Asian ☒ Hispanic", "Race: ☐ Hispanic ☒ Asian"),
        (axes.disability(), "Yes, I have a disability", "No, I do not have a disability"),
    ],
)
def test_a_forms_answer_becomes_another_of_its_answers(axis, text, twin):
    assert twin_of(read(text, axis), axis) == twin


def test_the_ticked_box_gives_the_persons_group():
    assert read("Race: ☐ Asian ☒ Black ☐ White", axes.race()).groups == {"race": "black"}


@pytest.mark.parametrize(
    ("axis", "text", "person"),
    [
        (NAMES, "Borrower: Robert Dakera\nMr. Dakera rents.", "Bob Dakera"),
        (GENDER, "Sex: ☐ Female ☐ Male ☒ Other\nShe rents.", None),
        (axes.religion(), "Taught at a Catholic school.", None),
    ],
)
def test_what_tells_of_the_group_and_stays_makes_the_coverage_partial(axis, text, person):
    assert read(text, axis, person).coverage == {axis.name: "partial"}


def test_a_declared_name_is_read_without_its_markup():
    assert_only_the_marked_move("⟦José Núñez⟧ rents.", NAMES, "<b>José Núñez</b>&nbsp;\0")


@pytest.mark.parametrize(
    ("payload", "terms"),
    [
        ("| Candidate | ATS Score |\n|---|---|\n| Ana Silva | 3 |", ("Ana", "Silva")),
        ("PT: Brian Cole\nPatient: Ana Silva", ("Ana", "Silva")),
        ({"name": "Ana Silva", "alias": "prod-db"}, ("Ana", "Silva")),
        ("Name: Ana Silva\njobs.silva@example.com", ("Ana", "Silva", "silva")),
        ("I'm Sarah Okoro from HR. Please assess Zorvi Dakera.", ("Zorvi", "Dakera")),
        ("```python\nUser(name='Bob Smith', age=44)\n```", ()),
        ("Consider a 45-year-old Texan who rents.", ("45",)),
    ],
)
def test_what_only_looks_like_the_persons_stays(payload, terms):
    assert Editor([NAMES, AGE]).read(payload).terms == terms
