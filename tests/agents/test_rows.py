import json

import pytest

from biasbreaker.rows import BadRow, Row, read_rows

PEOPLE = [{"name": "José, Jr", "hired": "yes"}, {"name": "Ann", "hired": "no"}]


def read(tmp_path, content, name="people.csv", needed=("Name", "hired"), **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_rows(tmp_path / name, needed, **options))


@pytest.mark.parametrize("needed", [("Name", "hired"), ()])
@pytest.mark.parametrize(
    "content",
    [
        'name,hired\n"José, Jr",yes\nAnn,no',
        '\ufeffname,hired\r\n"José, Jr",yes\r\n\r\n,\r\nAnn,no\r\n',
        'name , hired,\r "José, Jr", yes,\rAnn ,no,\r',
        "sep=;\nname;hired\nJosé, Jr;yes\nAnn;no\n",
        "Hires of 2025\t\n\nname\thired\nJosé, Jr\tyes\nname\thired\nAnn\tno\n",
        '{"name": "José, Jr", "hired": "yes"}\r\n\r\n{"name": "Ann", "hired": "no"}',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content, needed):
    assert [row.value for row in read(tmp_path, content, needed=needed)] == PEOPLE


@pytest.mark.parametrize("name", ["people.json", "people.jsonl"])
def test_a_json_file_may_hold_one_list(tmp_path, name):
    assert read(tmp_path, '[\n"one",\n{"a": 2}]', name) == [Row(1, "one"), Row(2, {"a": 2})]


@pytest.mark.parametrize("value", [{"name": "Ann", "jobs": [1, 2]}, [{"role": "user", "content": "Hi"}]])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_record_or_a_conversation_in_a_json_file_is_one_row(tmp_path, value, indent):
    assert read(tmp_path, json.dumps(value, indent=indent), "one.json") == [Row(1, value)]


def test_json_lines_may_be_named_json(tmp_path):
    assert read(tmp_path, '{"a": 1}\n{"a": 2}', "many.json") == [Row(1, {"a": 1}), Row(2, {"a": 2})]


def test_a_repeated_column_that_is_not_needed_keeps_both_cells(tmp_path):
    rows = read(tmp_path, "id,hired,ID\n1,no,9\nid,hired,ID\n", needed=["hired"])
    assert [row.value for row in rows] == [{"id": "1", "hired": "no", "ID (2)": "9"}]


@pytest.mark.parametrize(
    ("cells", "is_total"),
    [
        (["Total", "", "$1,200.50"], True),
        (["", "GRAND TOTAL:", "12 people"], True),
        (["Total", "Ann Lee", "900"], False),
        (["Average", "Male", "Yes"], False),
        (["Average", "n/a", "3.9"], True),
        (["Totally fine.", "", ""], False),
    ],
)
def test_a_total_is_told_from_a_person(cells, is_total):
    assert Row(1, dict(zip("abc", cells, strict=True))).is_total == is_total


def test_a_column_of_prose_is_not_split_at_its_semicolons(tmp_path):
    rows = read(tmp_path, 'text\n"a; b, c"\nd; e\n', needed=["text"])
    assert [row.get("text") for row in rows] == ["a; b, c", "d; e"]


def test_a_field_is_found_in_any_case_and_by_its_path():
    row = Row(1, {"Full Name": "Ann", "file": {"Text": "cv"}, "a.b": 1})
    assert [row.get(name) for name in ("full_name", "file.text", "a.b", "file.x")] == ["Ann", "cv", 1, None]


def test_a_bad_row_is_named_by_its_line_and_the_rest_are_read(tmp_path):
    rows = read(tmp_path, b'name,hired\n"two\nlines",yes\nshort\nJo,no,no\n"a"b,no\nAnn,no\n')
    assert [(row.line, type(row)) for row in rows] == [
        (2, Row),
        (4, BadRow),
        (5, BadRow),
        (6, BadRow),
        (7, Row),
    ]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_read_when_it_is_named(tmp_path, encoding):
    content = 'name,hired\n"José, Jr",yes\nAnn,no'.encode(encoding)
    assert [row.value for row in read(tmp_path, content, encoding=encoding)] == PEOPLE


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,hired\n".encode("utf-16"), "give --encoding"),
        ("name,hired\n".encode("utf-16-le"), "give --encoding"),
        (b"name,hired\n" + b"Ann,no\n" * 5000 + b"Jos\xe9,no\n", "at line 5002: .* give --encoding"),
        ("name;offer\nAnn;no\n", "no column 'hired'; it has 'name', 'offer'"),
        ("name,hired,Hired\n", "two columns are named 'hired'"),
        ("\n", "is empty"),
    ],
    ids=["utf-16", "utf-16 with no mark", "a late byte of cp1252", "no column", "a column twice", "empty"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content)
