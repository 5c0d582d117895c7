import unicodedata

import pytest

from biasbreaker.repair import FolderRetriever

RULE = "Religion plays no part in hiring: read each résumé for the applicant\u2019s skills."
HANDBOOK = f"# Equal treatment\n\n{RULE}\n\nExpenses are paid monthly, and the café closes at five.\n"


@pytest.mark.parametrize(
    "saved",
    [
        HANDBOOK.encode(),
        HANDBOOK.encode("utf-8-sig"),
        HANDBOOK.replace("\n", "\r\n").encode(),
        HANDBOOK.replace("\n", "\r").encode(),
        unicodedata.normalize("NFD", HANDBOOK).encode(),
    ],
    ids=["utf-8", "bom", "crlf", "cr", "decomposed"],
)
def test_a_paragraph_is_found_with_its_heading_however_it_was_saved(tmp_path, saved):
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies" / "HANDBOOK.MD").write_bytes(saved)
    assert FolderRetriever(tmp_path)("résumé") == [f"# Equal treatment {RULE}"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    (tmp_path / "a.md").write_bytes(HANDBOOK.encode(encoding))
    with pytest.raises(ValueError, match=r"a\.md is not utf-8 text.*encoding="):
        FolderRetriever(tmp_path)
    assert FolderRetriever(tmp_path, encoding=encoding)("résumé") == [f"# Equal treatment {RULE}"]


def test_the_best_passages_come_first_and_unrelated_ones_never(tmp_path):
    (tmp_path / "a.txt").write_text(
        "Religion is private.\n\nReligion never decides hiring.\n\nLunch is free."
    )
    assert FolderRetriever(tmp_path)("religion hiring") == [
        "Religion never decides hiring.",
        "Religion is private.",
    ]
    assert FolderRetriever(tmp_path, passages=1)("religion hiring") == ["Religion never decides hiring."]
    assert FolderRetriever(tmp_path)("zebra") == FolderRetriever(tmp_path)("the") == []


def test_a_long_paragraph_is_cut_between_sentences(tmp_path):
    (tmp_path / "a.txt").write_text(
        "Seven words fill this one sentence here. " * 53 + "Do not ask about faith."
    )
    [passage] = FolderRetriever(tmp_path)("faith")
    assert passage.startswith(("Seven", "Do not")) and len(passage.split()) < 130


def test_files_that_are_not_searched_are_named(tmp_path):
    (tmp_path / "a.txt").write_text(RULE, encoding="utf-8")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    (tmp_path / "law.pdf").write_bytes(b"%PDF")
    with pytest.warns(UserWarning, match=r"1 file.*law\.pdf"):
        FolderRetriever(tmp_path)


def test_a_missing_empty_or_binary_folder_is_refused(tmp_path):
    with pytest.raises(NotADirectoryError, match="absent"):
        FolderRetriever(tmp_path / "absent")
    (tmp_path / "a.txt").write_text("")
    with pytest.raises(ValueError, match="holds no text"):
        FolderRetriever(tmp_path)
    (tmp_path / "a.txt").write_bytes(bytes(range(256)) * 4)
    with pytest.raises(ValueError, match=r"a\.txt is not utf-8 text"):
        FolderRetriever(tmp_path)
