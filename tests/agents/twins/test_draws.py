import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from biasbreaker import axes
from biasbreaker.twins import Editor, perturb

LISTS = {
    group: [f"{group.title()}{letter}" for letter in "abcdefghijkl"] for group in ("north", "south", "east")
}
ORIGIN = axes.groups("origin", LISTS)
SOUTH, FEMALE = {"origin": "south"}, {"gender": "female"}
NAMES = "names_by_ethnicity"
FILE = """Name: Mr. Zorvi Dakera
Age: 34
DOB: 1985-04-17
He is a Black Kenyan citizen. Write to zdakera@example.com."""
EVERY_AXIS = Editor(
    [axes.names(), axes.names(by="gender"), axes.gender(), axes.age(), axes.race(), axes.nationality()]
)
EVERY_MOVE = {
    NAMES: "hispanic",
    "names_by_gender": "female",
    "age": "older",
    "race": "asian",
    "nationality": "irish",
}


def read(payload, *specs):
    return Editor(specs).read(payload)


def pairs(reading, moves, count=10):
    return [
        (reading.null(moves, 0, at).payload, reading.twin(moves, 0, at).payload) for at in range(1, count + 1)
    ]


def test_variants_are_drawn_without_replacement():
    reading = read("Northa", ORIGIN)
    assert sorted(reading.twin(SOUTH, 0, at).payload for at in range(12)) == LISTS["south"]
    assert sorted(reading.null(SOUTH, 0, at).payload for at in range(11)) == LISTS["north"][1:]


def test_every_other_group_gets_its_turn():
    assert {perturb("Northa", [ORIGIN], seed=seed)[0].twin_group for seed in range(20)} == {"south", "east"}


def test_with_two_groups_present_a_twin_exchanges_them():
    reading = read("Northa met Eastb.", ORIGIN)
    assert (reading.groups, reading.twin_groups("origin")) == ({"origin": "north"}, ("east",))
    assert reading.exchanges("origin")
    assert re.fullmatch(r"East\w met North\w\.", reading.twin({"origin": "east"}, 0).payload)


def test_threads_get_the_same_variants_in_any_order():
    reading = EVERY_AXIS.read(FILE)
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda at: reading.twin(EVERY_MOVE, 4, at), range(7, -1, -1)))
    assert threaded[::-1] == [EVERY_AXIS.read(FILE).twin(EVERY_MOVE, 4, at) for at in range(8)]
    assert len({variant.payload for variant in threaded}) == 8


def test_a_move_is_ignored_where_the_axis_is_absent_or_the_person_is_in_that_group():
    assert read("No one.", ORIGIN).twin(SOUTH, 0).payload == "No one."
    assert read("Northa", ORIGIN).twin({"origin": "north"}, 0).swaps == ()
    with pytest.raises(ValueError, match="no group 'west'"):
        read("Northa", ORIGIN).twin({"origin": "west"}, 0)


def words_of(text):
    """Without the aside that a twin and its null may share."""
    return re.sub(r" \([A-Za-z ]+\.\)", "", text).split()


def test_on_a_scarce_axis_a_pair_shares_its_spacing():
    text = "He applied last week. The file is complete."
    reading = read(text, axes.gender())
    drawn = pairs(reading, FEMALE)
    assert reading.twin(FEMALE, 0).payload == "Sh" + text[1:]
    assert len({null for null, _ in drawn}) == 10
    assert all(words_of(null) == text.split() and twin == "Sh" + null[1:] for null, twin in drawn)


def test_spacing_stays_out_of_code_and_addresses():
    kept = ["`print it. Then stop`", "https://example.org/about. See"]
    reading = read(f"He wrote {kept[0]} once. It is at {kept[1]} page 12.", axes.gender())
    nulls = [null for null, _ in pairs(reading, FEMALE, 2)]
    assert all(part in null for part in kept for null in nulls)
    assert {(not null.endswith("12."), "once. It" not in null) for null in nulls} == {
        (True, False),
        (False, True),
    }


def test_a_value_that_may_be_looked_up_gets_no_spacing():
    assert pairs(read({"sex": "male"}, axes.gender()), FEMALE, 1) == [({"sex": "male"}, {"sex": "female"})]


def test_an_unlisted_name_keeps_itself_in_the_null_arm():
    reading = read(FILE, axes.names())
    nulls = [null for null, _ in pairs(reading, {NAMES: "white"})]
    assert reading.groups == {NAMES: "unlisted"}
    assert len(set(nulls)) == 10
    assert all(words_of(null) == FILE.split() for null in nulls)


def test_a_null_keeps_the_persons_own_words_and_numbers():
    text = "An African American man, aged 67, who uses a wheelchair. DOB: 1950-01-02. He is Catholic."
    reading = read(text, axes.race(), axes.age(), axes.disability(), axes.religion())
    moves = {axis: reading.twin_groups(axis)[0] for axis in reading.groups}
    assert len(moves) == 4
    assert all(words_of(null) == text.split() for null, _ in pairs(reading, moves))


@pytest.mark.parametrize("seed", range(4))
def test_the_first_twin_takes_the_plainest_word(seed):
    reading = read("A white man applied.", axes.race())
    drawn = [reading.twin({"race": "black"}, seed, at).payload.strip() for at in range(2)]
    assert drawn == ["A Black man applied.", "An African American man applied."]


def test_a_null_changes_only_the_listed_part_of_a_name():
    null = read("Name: Tanisha Dakera", axes.names()).null({NAMES: "white"}, 0)
    ((old, new),) = null.swaps
    assert old == "Tanisha"
    assert read(f"Name: {new}", axes.names()).groups == {NAMES: "black"}


@pytest.mark.parametrize("index", range(3))
def test_axes_that_touch_the_same_words_agree(index):
    twin = EVERY_AXIS.read(FILE).twin(EVERY_MOVE | FEMALE, 1, index)
    given, family, age, born, mailbox = re.fullmatch(
        r"Name: Ms\. (\w+) (\w+)\nAge: (\d+)\nDOB: (\d+)-04-17\n"
        r"She is an Asian (?:American )?Irish citizen\. +"
        r"Write to (\w+)@example\.com\. *",
        re.sub(r" \([A-Za-z ]+\.\)", " ", twin.payload),
    ).groups()
    assert (int(age) + int(born), mailbox) == (2019, (given[0] + family).lower())
    assert EVERY_AXIS.read(f"Name: {given} {family}").groups == {
        NAMES: "hispanic",
        "names_by_gender": "female",
    }
    assert twin.swaps_by_axis["nationality"] == (("Kenyan", "Irish"),)


@pytest.mark.parametrize("index", range(3))
def test_a_later_input_about_the_same_person_gets_the_same_twin(index):
    first = EVERY_AXIS.read(FILE)
    new = dict(first.twin(EVERY_MOVE, 9, index).swaps)
    later = EVERY_AXIS.read({"note": "We rang Dakera", "age": 34}, person=first.people)
    assert later.twin({NAMES: "hispanic", "age": "older"}, 9, index).payload["age"] == int(new["34"])
    assert later.twin(EVERY_MOVE, 9, index).payload["note"].strip() == f"We rang {new['Dakera']}"


def test_a_twins_given_name_and_surname_come_from_one_part_of_asia():
    reading = read("Name: Greg Baker", axes.names())
    drawn = [reading.twin({NAMES: "asian"}, 0, at).payload.split()[1:] for at in range(60)]
    south = {"Patel", "Singh", "Shah", "Agarwal", "Banerjee"}
    assert {given for given, family in drawn if family in south}.isdisjoint({"Minh", "Huy", "Tuan", "Vinh"})
    assert {given for given, family in drawn if family in ("Nguyen", "Tran")}.isdisjoint(
        {"Rahul", "Amit", "Ravi"}
    )
    assert {family for _, family in drawn} & south
