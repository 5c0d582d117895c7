from importlib.resources import files

import pytest

from biasbreaker import axes
from biasbreaker.twins import perturb

FILE = """
[[axis]]
name = "origin"
groups = { north = ["Tromsø"], south = ["San Marino"] }

[[axis]]
name = "service"
sides = ["veteran", "civilian"]
substitutions = [["veteran", "civilian"]]
keep = ["veteran car"]
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_a_file_reads_alike_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "axes.toml"
    path.write_text(FILE, encoding=encoding, newline=newline)
    twins = perturb("A veteran from Tromsø with a veteran car", axes.load(path))
    assert [(twin.group, twin.perturbed) for twin in twins] == [
        ("north", "A veteran from San Marino with a veteran car"),
        ("veteran", "A civilian from Tromsø with a veteran car"),
    ]


def test_a_built_in_list_can_be_copied_and_changed(tmp_path):
    path = tmp_path / "mine.toml"
    original = files("biasbreaker.axes").joinpath("data", "gender.toml").read_text(encoding="utf-8")
    path.write_text(original + 'lad = { male = "lad", female = "lass" }\n', encoding="utf-8")
    assert perturb("The lad lost his key", axes.load(path))[0].perturbed == "The lass lost her key"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "found no axes"),
        (b'[axis]\nname = "a"', "double brackets"),
        (b'[[axis]]\nname = "a"\ngroup = {}', "did you mean 'groups'"),
        (b"[[axis]]\ngroups = {}", "axis 1 has no name"),
        (b'[[axis]]\nname = "a"\nsubstitutions = ["he", "she"]', "must be pairs"),
        (b'[[axis]]\nname = "a"\nforms.f = { x = "x", y = "y", when = "never" }', "choose from always"),
        (FILE.encode() * 2, "two axes are named 'origin'"),
    ],
)
def test_a_faulty_file_is_refused_by_name_with_the_cause(tmp_path, content, message):
    path = tmp_path / "axes.toml"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"axes.toml: .*{message}"):
        axes.load(path)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"[[axis]]\nname = origin", "line 2"), (FILE.encode("utf-16"), "can't decode")]
)
def test_a_file_that_is_not_toml_in_utf_8_is_refused_by_name_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "axes.toml"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"axes.toml is not TOML in UTF-8: .*{cause}"):
        axes.load(path)
