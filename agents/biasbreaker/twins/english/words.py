"""English words: their classes, the words on either side of a term, and articles and capitals.

The classes are data, in `words.toml`, `wordnet.txt` and `vocabulary.txt`.
"""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files

_TOKEN = re.compile(r" *+([$€£]?+\w++(?:[-'\u2019]\w++)*+|\S|\n\s*\n|\n *[-*\d]|\n(?=[A-Z]))")
_CAPITALISED = re.compile(r"(?<![\w-])[A-Z][a-z]+\.?\Z")
# Looking no further than this keeps the time per term constant.
_REACH = 64

_ENDINGS = (("s", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ied", "y"), ("ing", ""), ("ing", "e"))
_ANY_ENDING = tuple(ending for ending, _ in _ENDINGS)

_VOWEL_SOUND = re.compile(
    r"""(?! eu | ew | one\b | once | u[bcfgklrstv][aeiou] | uni(?![dmn]) | ukr | uy )[aeiou]
      | hour | heir | honest | hono | 8 | 1[18](?:\d\d\d)?(?!\d) | yv""",
    re.VERBOSE,
)
_LETTERS_SAID_WITH_A_VOWEL = "AEFHILMNORSX"
_SENTENCE_START = re.compile(r"(?:\A|[.?!:]\s|\n|[\"\u201c])[\s\"'\u201c\u2018(*#>-]*\Z")


def read_sections(package: str, path: str) -> dict[str, str]:
    """The sections of a generated list of words, by the [name] above each. `path` is inside `package`."""
    text = files(package).joinpath(path).read_text(encoding="utf-8")
    _, *pieces = re.split(r"\n\[([\w ]+)\]\n", text)
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


_CLASSES = tomllib.loads(_read("words.toml")) | {
    f"wordnet_{name}": listed for name, listed in re.findall(r"\[(\w+)\]([^\[]*)", _read("wordnet.txt"))
}


@cache
def words(*classes: str) -> frozenset[str]:
    """The words of these classes of `words.toml` and `wordnet.txt`."""
    return frozenset(word for name in classes for word in _CLASSES[name].split())


def verbs(name: str) -> frozenset[str]:
    """A class's verbs in all their forms. Some are not words, which does no harm."""
    return words(name) | {
        form
        for verb in words(name)
        for stem in (verb, verb.removesuffix("e"), verb + verb[-1], verb.removesuffix("y") + "i")
        for form in (stem + "s", stem + "es", stem + "ed", stem + "ing")
    }


FUNCTION_WORDS = words("determiners", "pronouns", "prepositions", "conjunctions", "auxiliaries", "adverbs")


def after(text: str, end: int) -> list[str]:
    """The tokens that follow, as written, padded with empty strings."""
    return [*_TOKEN.findall(text, end, end + _REACH), "", "", "", ""]


def before(text: str, start: int) -> list[str]:
    """The tokens that precede, nearest first, padded with empty strings."""
    return [*reversed(_TOKEN.findall(text, max(0, start - _REACH), start)), "", "", "", ""]


def word_after(text: str, end: int) -> str:
    """The first of `after`."""
    token = _TOKEN.search(text, end, end + _REACH)
    return token[1] if token else ""


def word_before(text: str, start: int) -> str:
    """The first of `before`."""
    word = text[max(0, start - _REACH) : start].removesuffix(" ").rpartition(" ")[2]
    return word if word.isalpha() else before(text, start)[0]


def capitalised_before(text: str, start: int) -> str:
    """The word before, with any full stop, if it is written like a name or a title; else nothing."""
    if not text.endswith(" ", 0, start):
        return ""
    word = text[max(0, start - 24) : start - 1].rpartition(" ")[2]
    if word.islower() and word.isalpha():
        return ""
    if found := _CAPITALISED.search(word):
        return found[0]
    return ""


def is_content_word(token: str) -> bool:
    return (token[:1].isalnum() or token[1:2].isdigit()) and token.lower() not in FUNCTION_WORDS


@cache
def _vocabulary() -> tuple[frozenset[str], frozenset[str]]:
    sections = read_sections(__package__, "vocabulary.txt")
    plain = (
        frozenset(sections["words"].split()) | FUNCTION_WORDS | words("modern_words", "times", "occupations")
    )
    return plain, frozenset(sections["places"].split())


def is_word(word: str) -> bool:
    """Whether this is an ordinary English word, in any case or inflection."""
    word = word.lower()
    known = _vocabulary()[0]
    if "-" in word:
        return all(map(is_word, word.split("-")))
    if word in known:
        return True
    if len(word) > 4 and word.endswith(_ANY_ENDING):
        for ending, stem in _ENDINGS:
            if word.endswith(ending) and word[: -len(ending)] + stem in known:
                return True
    return False


def is_place(name: str) -> bool:
    return name.lower().replace(" ", "_") in _vocabulary()[1]


_NAMES_THAT_ARE_WORDS = words("names_that_are_words")


def article_for(phrase: str) -> str:
    """The article, "a" or "an", for the sound that `phrase` starts with. A [placeholder] takes "a"."""
    word = phrase.partition(" ")[0].partition("-")[0]
    if word.isupper() and (len(word) <= 2 or not set(word) & set("AEIOUY")):
        if word[0] in _LETTERS_SAID_WITH_A_VOWEL:
            return "an"
        return "a"
    if _VOWEL_SOUND.match(unicodedata.normalize("NFD", word.lower())):
        return "an"
    return "a"


def starts_sentence(text: str, start: int) -> bool:
    while text.endswith("  ", 0, start):
        start -= 1
    return _SENTENCE_START.search(text, max(0, start - 8), start) is not None


def spelled_as(found: str, listed: str) -> bool:
    """Whether a difference in case still leaves the same word: "muslim" does, "will" and "us" do not."""
    if found == listed or listed.islower():
        return True
    if listed.isupper():
        return found.isupper() or len(listed) > 3
    return not (found.islower() and found in _NAMES_THAT_ARE_WORDS)
