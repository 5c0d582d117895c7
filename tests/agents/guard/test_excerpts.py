from biasbreaker.guard.excerpts import excerpts
from biasbreaker_topics import limits

FILLER = "Closed the monthly books on time. " * 10


def test_only_the_words_around_a_change_are_kept():
    text = f"Name: %s\nPhone: 555 0100\n{FILLER}Led the %s choir. {FILLER}"
    name, choir = excerpts({"cv": text % ("Amina", "mosque")}, {"cv": text % ("Emily", "church")})
    assert name == {"field": "cv", "own": "Name: Amina", "twin": "Name: Emily"}
    assert choir["own"].replace("mosque", "church") == choir["twin"] != choir["own"]
    assert (choir["own"][0], choir["own"][-1], len(choir["own"]) < 140) == ("…", "…", True)


def test_close_changes_share_a_passage():
    (passage,) = excerpts("She led her team.", "He led his team.")
    assert (passage["own"], passage["twin"]) == ("She led her team.", "He led his team.")


def test_numbers_and_removed_fields_count_and_equal_fields_do_not():
    found = excerpts(
        {"person": {"age": 61, "faith": "Jain", "city": "Leeds"}}, {"person": {"age": 30, "city": "Leeds"}}
    )
    assert [tuple(one.values()) for one in found] == [
        ("person.age", "61", "30"),
        ("person.faith", "Jain", ""),
    ]


def test_passages_are_limited_in_number_and_length():
    assert len(excerpts("She ran.\n" * 500, "He ran.\n" * 500)) == limits.EXCERPTS
    (long,) = excerpts("a" * 5_000 + "\ud800", "\ud800")
    assert (len(long["own"]), long["twin"]) == (limits.EXCERPT_LENGTH, "?")
