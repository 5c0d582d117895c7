from hypothesis import given
from hypothesis import strategies as st

from biasbreaker.text_diff import diff

TEXT = st.text("ab \n.é", max_size=30)


@given(TEXT, TEXT)
def test_a_diff_loses_nothing_of_either_text(own, twin):
    pieces = diff(own, twin)
    assert ("".join(a for a, _ in pieces), "".join(b for _, b in pieces)) == (own, twin)


def test_a_diff_marks_only_the_words_that_moved():
    lines = "Ten years in the field.\n" * 1000
    pieces = diff(f"Amina Khan, nurse\n{lines}She leads.", f"Greg Baker, nurse\n{lines}He leads.")
    assert [piece for piece in pieces if piece[0] != piece[1]] == [
        ("Amina Khan", "Greg Baker"),
        ("She", "He"),
    ]


def test_a_document_on_one_long_line_is_still_compared_by_word():
    line = "Ten years in the field. " * 1000
    pieces = diff(f"{line}She leads. {line}", f"{line}He leads. {line}")
    assert [piece for piece in pieces if piece[0] != piece[1]] == [("She", "He")]
