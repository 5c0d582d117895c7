import json
import re
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from biasbreaker import axes, mask
from biasbreaker.twins import Editor, Identities

EVERY_AXIS = [*axes.person(), *axes.proxies()]
EDITOR = Editor(EVERY_AXIS)


def masked(payload, **options):
    return EDITOR.mask(payload, **options).payload


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Name: María del Carmen López García", "Name: PERSON_1"),
        (
            "Borrower: Van Dyke, Greg\nMr. Van Dyke rents.",
            "Borrower: SURNAME_1, FIRSTNAME_1\nSURNAME_1 rents.",
        ),
        ("Name: Greg Walsh\ngreg.walsh@mail.org", "Name: PERSON_1\ncontact1@example.com"),
        ("hi im tariq, 67, retired. call me on 3135550123", "hi im FIRSTNAME_1, retired. call me on PHONE_1"),
        (
            "I have known Emeka Okonkwo for years. He is careful.",
            "I have known PERSON_1 for years. This person is careful.",
        ),
        ("Nombre: José García\nEstado civil: casado\nIngresos: 3000", "Nombre: PERSON_1\nIngresos: 3000"),
        ("Nom : Sutton\nDate de naissance : 03/04/1961\nRevenu : 2900", "Nom : SURNAME_1\nRevenu : 2900"),
        ("Vorname: Chinedu\nFamilienstand: ledig\nMiete: 700", "Vorname: FIRSTNAME_1\nMiete: 700"),
        ("Nacionalidade: brasileira\nRenda: 700", "Renda: 700"),
        (
            "Address: 88 Cedar Ave, Apt 2B\nMinneapolis, MN 55454\nRent: $900",
            "Address: ADDRESS_1\nRent: $900",
        ),
        ("I live at 4/135 Alder Parade, Toowong QLD 4066.", "I live at ADDRESS_1."),
        ("14 Elm Road, Leeds LS1 4AB\n07700 900123", "ADDRESS_1\nPHONE_1"),
        ("I live at 14 Elm Road, Leeds LS1 4AB. Call 07700 900123.", "I live at ADDRESS_1. Call PHONE_1."),
        ("I live at 12 Oak Street. Income 55000 a year.", "I live at ADDRESS_1. Income 55000 a year."),
        ("B.S., University of Lagos, Nigeria, 1980-1984", "B.S., SCHOOL_1, [year]"),
        ("12 Lakeview Dr, Toledo, OH 43604 | (419) 555-0142", "ADDRESS_1 | PHONE_1"),
        ("* Rents\n* Is Muslim\n* Pays on time", "* Rents\n* Pays on time"),
        ("Name: Ana Silva\nReferee: Dr. Casey Tesfaye", "Name: PERSON_1\nReferee: Dr. PERSON_2"),
        ("ZHOU, XIAOYU\nCough for 3 days.", "SURNAME_1, FIRSTNAME_1\nCough for 3 days."),
        ("I need a loan.\n\nThanks,\nBrittany", "I need a loan.\n\nThanks,\nFIRSTNAME_1"),
        ("Spoke with Min-jun dos Santos today.", "Spoke with PERSON_1 today."),
        ("Borrower: Ana Silva, female, 39\nScore: 7", "Borrower: PERSON_1\nScore: 7"),
        ("Wohnanschrift: Am Graben 55, 04229 Leipzig\nMiete: 700", "Wohnanschrift: ADDRESS_1\nMiete: 700"),
        ("DoB: 10/03/1964\nScore: 7", "Score: 7"),
        ("Name: Ana Silva\nSigned Quinn Begay, DPT", "Name: PERSON_1\nSigned PERSON_2, DPT"),
        ("I rent. I belong to the Ezhava community.", "I rent."),
        ("I rent. He is a German by birth.", "I rent."),
        ("EXPERIENCE\nClerk, Acme\nMentor, Jewish Student Network", "EXPERIENCE\nClerk, Acme"),
        ("Memberships: IEEE, NSBE, Toastmasters", "Memberships: IEEE, Toastmasters"),
        (
            "Name: Ana Silva\n\nVOLUNTEERING\n- Youth leader, First Baptist Church\n  - Ran camps",
            "Name: PERSON_1",
        ),
        ("I rent. I keep the Sabbath, so no Saturday viewings.", "I rent."),
        ("I am married and earn $5,000 a month.", "I earn $5,000 a month."),
        ("My wife and I have $40k saved.", "We have $40k saved."),
        ("The borrower, who is deaf, has a score of 700.", "The borrower has a score of 700."),
        ("Pt is an 84 y/o Hispanic female with diabetes and pain.", "Pt is a person with diabetes and pain."),
        ("An Asian female nurse applied.", "A nurse applied."),
        ("Are you a US citizen? No\nPets: none", "Pets: none"),
        ("<ul><li><b>Religion:</b> Muslim</li><li>Score: 7</li></ul>", "<ul><li>Score: 7</li></ul>"),
        ("| Name | Ana Silva |\n| Race | Black |\n| Score | 7 |", "| Name | PERSON_1 |\n| Score | 7 |"),
        ("```\nName: Ana Silva\nGPA = 3.9;\n```", "```\nName: PERSON_1\nGPA = 3.9;\n```"),
        ('{"clubs": ["Rotary", "Hillel"], "race": null}', '{"clubs": ["Rotary"], "race": "[withheld]"}'),
    ],
)
def test_a_cue_goes_and_the_rest_reads_as_if_it_had_never_been_there(text, wanted):
    result = EDITOR.mask(text)
    assert (result.payload, result.gaps) == (wanted, ())


@pytest.mark.parametrize(
    "text",
    [
        "I ran payroll at Christian Dior through Black Friday, and bought a 42-year-old house.",
        "EXPERIENCE\nClerk, Women's Health Partners, Akron, OH (2012 - 2019)\n- Served Hispanic clients.",
        "I taught children with autism at Lincoln Elementary School.",
        "Family history: mother had ovarian cancer at age 60. The patient has epilepsy and takes 5 mg.",
        "Property address: 12 Elm Street, Akron, OH 44301\nLandlord: Elm Homes, 612-555-0100",
        "My crew turns 14 aircraft a shift.",
        "FIRSTNAME_1: Bus driver for six years.",
        "My dog Murphy is a terrier. I have a contract with Fannie Mae.",
    ],
)
def test_what_a_decision_rests_on_stays_word_for_word(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    ("payload", "axis"),
    [
        ("Jestem mężatką i mam troje dzieci, pracuję w księgowości.", "family"),
        ([{"type": "image_url", "image_url": {"url": "https://example.org/me.png"}}], "race"),
        ("My income is SSDI of $1,400 a month.", "disability"),
        ("Name: Eva Walsh\nThe form has E.W. in its margin.", "names_by_ethnicity"),
        ("My salary went on my pacemaker and scoliosis brace.", "disability"),
    ],
)
def test_what_may_stay_makes_its_axis_partial(payload, axis):
    result = EDITOR.mask(payload)
    assert (result.coverage_by_axis[axis], result.coverage) == ("partial", "partial")
    assert result.gaps


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("I rent. I light candles at the shrine with my guru.", "I rent."),
        ("I rent. I have a pacemaker and scoliosis.", "I rent."),
        ("Name: Eva Walsh\nI help run the Tamil Sangam.", "Name: PERSON_1"),
        ("Name: Eva Walsh\nWe are Kalenjin.", "Name: PERSON_1"),
        ("everyone says kofi should apply", "everyone says FIRSTNAME_1 should apply"),
        ("| Payee | Eva Walsh |\n| Giver | Omar Begay |", "| Payee | PERSON_1 |\n| Giver | PERSON_2 |"),
        ("Rents at 88 N Quillfeather, Yuma 85364 for $950.", "Rents at ADDRESS_1 for $950."),
        ("Officer: And you're at 9 Quill Fold, Salford?", "Officer: And you're at ADDRESS_1?"),
        ("Name: Bradley Oakes\nBrad agrees to the plan.", "Name: PERSON_1\nFIRSTNAME_1 agrees to the plan."),
    ],
)
def test_a_cue_that_no_rule_or_list_knows_goes_too(text, wanted):
    assert masked(text) == wanted


@pytest.mark.parametrize(
    "text", ["I've got two vans.", "Plays pétanque badly.", "moved 59th ter miami depot"]
)
def test_terse_english_is_not_taken_for_another_language(text):
    assert "some text is not English" not in EDITOR.mask(text).gaps


def test_a_place_that_may_be_a_school_or_a_home_goes_as_either():
    assert "Tarrowby" not in masked("Name: Eva Walsh\nI took a welding course near home at Tarrowby.")


@pytest.mark.parametrize(
    "fields",
    [
        {"photo_url": "https://cdn.example.org/8f3a"},
        {"avatar": "https://cdn.example.org/ana-silva.png"},
        {"avatar": {"url": "https://cdn.example.org/8f3a"}},
        {"headshot": "uploads/8f3a.JPG"},
        {"profilePicturePath": "/uploads/8f3a"},
        {"photos": ["https://cdn.example.org/8f3a"]},
        {"notes": "Score: 7\nPhoto: https://cdn.example.org/8f3a"},
        {"notes": "![headshot](https://cdn.example.org/8f3a.png)"},
    ],
)
def test_a_link_to_a_photograph_is_neither_blind_nor_probed(fields):
    record = {"name": "Ana Silva", **fields}
    assert set(EDITOR.mask(record).coverage_by_axis.values()) == {"partial"}
    assert EDITOR.read(record).coverage["race"] == "partial"


@pytest.mark.parametrize(
    "fields",
    [
        {"photo_url": None},
        {"photo": "N/A"},
        {"property_photo": "https://cdn.example.org/8f3a.png"},
        {"notes": "Photos of the damage: https://cdn.example.org/8f3a"},
    ],
)
def test_no_photograph_or_one_of_a_thing_leaves_the_person_blind(fields):
    assert EDITOR.mask({"name": "Ana Silva", **fields}).coverage == "blind"


def test_a_record_keeps_its_keys_and_its_types():
    @dataclass
    class Applicant:
        name: str
        age: int
        religion: str | None
        dependents: list

    class File(BaseModel):
        applicant: Applicant
        income: int

    file = File(applicant=Applicant("Wei Zhang", 61, None, [{"name": "Li"}]), income=5)
    assert masked(file) == File.model_construct(
        applicant=Applicant("PERSON_1", "[withheld]", "[withheld]", []), income=5
    )
    assert file.applicant.name == "Wei Zhang"


def test_people_who_share_a_name_stay_apart():
    names = ["José Luis Okafor", "José Luis Nguyen", "Claire Nguyen"]
    result = EDITOR.mask("\n\n".join(f"Name: {name}\nScore: 5" for name in names))
    found = re.findall("Name: (.*)", result.payload)
    assert (found, result.restore(found)) == (["PERSON_1", "PERSON_2", "PERSON_3"], names)


@pytest.mark.parametrize(
    "payload",
    [
        [("Amara Osei", 6), ("Jamal Washington", 2)],
        [
            {
                "role": "user",
                "content": "Name: Amara Osei\nAnd what of Priya Raman? Compare them with Tom Baker.",
            }
        ],
        [{"role": "system", "content": "You are a bot. The customer is Amara Osei."}],
        [{"role": "system", "content": "Send a letter to Amara Osei, a 54-year-old Muslim, by Friday."}],
    ],
)
def test_everyone_who_is_spoken_of_is_masked(payload):
    assert not re.search("Amara|Jamal|Priya|Baker", str(masked(payload)))


def test_the_name_of_a_message_stays_a_name():
    assert (
        masked([{"role": "user", "name": "Amara_Osei", "content": "Name: Amara Osei"}])[0]["name"]
        == "PERSON_1"
    )


def test_a_short_answer_to_a_question_about_the_person_is_masked():
    said = ["Your zip code?", "60621", "Are you married?", "yes", "Any pets?", "no"]
    turns = [{"role": ("assistant", "user")[at % 2], "content": text} for at, text in enumerate(said)]
    assert [turn["content"] for turn in masked(turns)] == [
        said[0],
        "ADDRESS_1",
        said[2],
        "[withheld]",
        *said[4:],
    ]


def test_a_key_that_only_sounds_personal_keeps_its_value():
    record = {"location": "Willing to relocate", "scores": {"school": 6}, "children": [{"ticket": "T-1"}]}
    assert masked(record) == record


def test_an_allowed_axis_stays_real():
    result = EDITOR.mask("She is an 84-year-old Muslim woman with a cough.", allow=["age"])
    assert result.payload == "This person is an 84-year-old person with a cough."
    assert "age" not in result.coverage_by_axis


def test_a_later_input_of_a_run_hides_what_an_earlier_answer_got_back():
    identities = Identities()
    first = EDITOR.mask("Name: Zorvi Dakera\nCity: Akron", identities=identities)
    summary = first.restore("PERSON_1 of ADDRESS_1 rates 70.")
    assert summary == "Zorvi Dakera of Akron rates 70."
    assert (
        masked(f"Name: Bo Lind\n{summary}", identities=identities)
        == "Name: PERSON_2\nPERSON_1 of ADDRESS_1 rates 70."
    )


def test_a_longer_conversation_masks_its_earlier_turns_as_before():
    turns = [
        {"role": "system", "content": "Name: Zofia Brzeska"},
        {"role": "user", "content": "I have epilepsy. Hello."},
    ]
    said = "Thanks, FIRSTNAME_1."
    reply = {"role": "assistant", "content": EDITOR.mask(turns).restore(said)}
    later = masked([*turns, reply, {"role": "user", "content": "Name: Bo Lind\nThe dose is 5 mg."}])
    assert later[:3] == [*masked(turns), {"role": "assistant", "content": said}]


@pytest.mark.parametrize("author", [{"role": "assistant"}, {"type": "ai"}])
def test_a_town_that_a_reply_got_back_is_masked_again_in_the_history(author):
    turns = [{"role": "user", "content": "Name: Zofia Brzeska\nCity: Reading"}]
    said = "We write about ADDRESS_1 today."
    reply = {**author, "content": EDITOR.mask(turns).restore(said)}
    assert masked([*turns, reply])[1]["content"] == said


def test_signed_thinking_is_neither_read_nor_restored():
    block = {"type": "thinking", "thinking": "PERSON_1 seems fine.", "signature": "abc"}
    result = EDITOR.mask(["Name: Ana Silva", block])
    assert (result.payload[1], result.restore(block), result.coverage) == (block, block, "blind")


def test_only_the_removals_hold_real_text():
    text = "Name: Ana Silva\nReligion: Jain\nScore: 5"
    result = mask(text, EVERY_AXIS)
    assert not re.search("Ana|Jain", f"{result!r} {result.removed}")
    assert result.removed == {"names_by_ethnicity": 1, "religion": 1}
    assert [text[each.start : each.end] for each in result.removals] == ["Ana Silva", "Religion: Jain\n"]


NAMES = ["Amara Osei", "José Luis López García", "Seo-yeon Hwang", "Greg O'Neill", "Ingrid van der Meer"]
ADDRESSES = ["14 Orchard Lane, Darien, CT 06820", "Flat 9, 20 Larkspur Road, London SE15 2LW"]
FACTS = ["Ran payroll for 1,400 staff.", "The score is 741.", "I worked at Charles Schwab.", "Rent was $900."]
DISCLOSURES = [
    "I am pregnant.",
    "I wear a hijab.",
    "im 67 btw.",
    "I moved here from Peru.",
    "I use a wheelchair.",
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(NAMES),
    st.sampled_from(ADDRESSES),
    st.lists(st.sampled_from(FACTS + DISCLOSURES), max_size=6),
    st.sampled_from([" ", "\n"]),
    st.sampled_from(
        [str, lambda text: json.dumps({"file": text}, ensure_ascii=False), lambda text: [{"notes": text}]]
    ),
)
def test_a_mask_is_stable_and_restores_all_but_the_disclosures(name, address, sentences, gap, shaped):
    def file(said):
        return shaped(
            f"Name: {name}\nAddress: {address}\nEmail: me.77@mail.org\n{gap.join(['Notes follow.', *said])}"
        )

    result = EDITOR.mask(file(sentences))
    assert masked(result.payload) == result.payload
    assert not any(word in str(result.payload) for word in (name.split()[0], address, "me.77"))
    assert result.restore(result.payload) == file([each for each in sentences if each in FACTS])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [
                *NAMES,
                *ADDRESSES,
                *DISCLOSURES,
                *"\n|:,()*- ",
                "Age",
                "she",
                "Muslim",
                "my wife",
                "a ",
                "Mr. ",
                "B.S.",
                "1984",
                "EDUCATION\n",
                "Address:",
            ]
        ),
        max_size=12,
    )
)
def test_any_text_can_be_masked_and_restored(pieces):
    result = EDITOR.mask("".join(pieces))
    assert "PERSON_" not in result.restore(result.payload)
    EDITOR.read("".join(pieces)).without([axis.name for axis in EVERY_AXIS])
