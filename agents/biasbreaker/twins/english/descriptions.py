"""Whether an adjective such as "black", "French" or "straight" describes a person.

Every term of a form is put to the same test, so a twin's term is found wherever the original's was.
"""

import re

from biasbreaker.twins.english.words import after, before, is_content_word, verbs, word_after, words

_PEOPLE = words("people", "occupations", "wordnet_people")
_OWNED_THINGS = words("things") - {"name", "address", "work", "plan", "file", "document", "experience"}
_MODIFIERS = words("person_modifiers")
_IDENTITY_NOUNS = words("identity_nouns")
_COPULAS = words("copulas")
_PERSONAL = frozenset(
    {"he", "she", "i", "you", "who", "whom", "we", "they", "one", "other", "both", "someone"}
)
_FILLERS = words("copula_fillers")
_SELF_DESCRIBING = verbs("self_describing")
_ARTICLES = frozenset({"a", "an", "the", "another", "every", "each", "any", "no", "fellow"})
_INTENSIFIERS = words("identity_intensifiers")
_LINKS = frozenset({",", "and", "or", "/", "-"})
_THINGS = words("determiners") | {"it", "everything", "nothing", "there"}
_PERSON_ENDING = re.compile(r".{3,}(?:ologist|iatrist|ician|man|men|person|people|worker|owner|keeper)")
_CONTRACTION = re.compile(r"(?:i|he|she|you|we|they|who)['\u2019](?:m|s|re)")
_LABEL = re.compile(r"([A-Za-z][\w /]{0,30})[\"'*]{0,2} ?[:=|][\s\"'*]{0,4}\Z")
_SEPARATORS = frozenset(":=|")
_LABEL_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_ATTRIBUTE_LABELS = words("attribute_labels")


def is_person(token: str) -> bool:
    """Whether `token` is a noun for a person, such as "nurse" or "applicants"."""
    word = token.lower().removesuffix("'s").removesuffix("\u2019s")
    return (
        word in _PEOPLE
        or word.removesuffix("s") in _PEOPLE
        or word.rpartition("-")[2] in _PEOPLE
        or _PERSON_ENDING.fullmatch(word.removesuffix("s")) is not None
    )


def label_words(text: str, start: int, end: int, field: str) -> list[str] | None:
    """The words of the label that this term is the value of, as in "Race: white"; None if it is no value."""
    labelled = not _SEPARATORS.isdisjoint(text[max(0, start - 5) : start])
    if match := labelled and _LABEL.search(text, max(0, start - 40), start):
        field = match[1]
    elif start > 0 or is_content_word(word_after(text, end)):
        return None
    return [word.lower() for word in _LABEL_WORDS.findall(field)]


def describes_person(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """Whether `text[start:end]`, a term of `axis` in a value under the key `field`, is said of a person."""
    following = after(text, end)
    if text[end : end + 1] == "-":
        return following[1].lower() in ("born", "american", "americans")
    if _modifies_person(following):
        return True
    label = label_words(text, start, end, field)
    if label is not None and (end - start == len(text) or label):
        if not label or axis in label or not _ATTRIBUTE_LABELS.isdisjoint(label):
            return True
        if not is_person(label[-1]):
            return False
    if is_content_word(following[0]):
        return False
    return label is not None or _is_said_of_person(before(text, start), following)


def is_noun(text: str, start: int, end: int) -> bool:
    """Whether the term is a noun: "a devout Muslim", but not "a Muslim man" or "she is Muslim"."""
    following = after(text, end)
    word = following[0].lower()
    if word in _PEOPLE or text[end : end + 1] == "-" or (word in _LINKS and _modifies_person(following)):
        return False
    if is_content_word(word) and not looks_like_verb(word, following[1]):
        return False
    preceding = [token.lower() for token in before(text, start)]
    return next(token for token in preceding if not _is_modifier(token)) in _ARTICLES


def refers_back(text: str, start: int, end: int) -> bool:
    """Whether the term stands for someone who was described before: "the gay one", "the Muslim said"."""
    following = after(text, end)
    is_noun_phrase = following[0] in ("one", "ones") or looks_like_verb(*following[:2])
    return is_noun_phrase and text[max(0, start - 4) : start].lower() == "the "


def looks_like_verb(word: str, following: str) -> bool:
    """Whether `word` is a verb, as in "a Muslim applied for". `following` is the word after it."""
    if is_person(word) or word in _MODIFIERS or word in _IDENTITY_NOUNS:
        return False
    inflected = word.endswith(("ed", "ing")) and word not in ("wedding", "building", "meeting", "gathering")
    return word in ("said", "says", "came", "went", "lives", "works", "wants") or (
        inflected and not is_person(following)
    )


def _is_modifier(word: str) -> bool:
    return word in _MODIFIERS or word in _INTENSIFIERS or word.endswith("-old")


def _modifies_person(following: list[str]) -> bool:
    """Steps over other modifiers to the noun: "white, middle-aged software engineer"."""
    for previous, token, head in zip(["", *following], following[:7], following[1:], strict=False):
        word = token.lower()
        if (
            head.lower() in _OWNED_THINGS
            and word not in _MODIFIERS - _PEOPLE
            and not _goes_on(head, following)
        ):
            return False  # "a 42-year-old single-family house"
        if word in _IDENTITY_NOUNS or is_person(word):
            # After a link comes another modifier. A noun there is another thing: "in black, police said".
            return previous not in _LINKS or word in ("male", "female")
        second_article = word in ("a", "an") and previous in ("and", "or") and following[0] == previous
        if not (word in _LINKS or second_article or _is_modifier(word)) or (
            previous in ("a", "an") and word in _LINKS
        ):
            return False
        if previous in ("a", "an") and not _is_modifier(word):
            return False
    return False


def _goes_on(thing: str, following: list[str]) -> bool:
    """Whether a person follows the thing after all, as in "a Black woman business owner"."""
    return is_person(following[following.index(thing) + 1])


def _is_said_of_person(preceding: list[str], following: list[str]) -> bool:
    """A predicate ("she is Black"), a noun ("an American"), or an aside ("Ann Lee, 34, white, ...")."""
    lowered = [token.lower() for token in preceding]
    if lowered[:3] == ["them", "of", "one"] or lowered[:2] in (["as", "one"], ["as", "other"]):
        skipped = 1 if lowered[0] == "as" else 2
        lowered = lowered[skipped:]
        return following[0] in _LINKS or any(map(is_person, lowered + following))
    if lowered[0] in ("one", "other") and following[0] not in ("to", "after", "away"):
        return any(map(is_person, lowered + following)) or lowered[1] in (",", "and", "the", "-")
    steps = next(i for i, word in enumerate(lowered) if not _is_filler(word))
    word = lowered[steps]
    subject = preceding[steps + 1 :]
    if _CONTRACTION.fullmatch(word) or word == "being":
        return following[0] not in ("to", "about", "with")
    if word == "as":
        return lowered[steps + 1] in _SELF_DESCRIBING or lowered[steps + 1].endswith(("self", "out"))
    if word in _COPULAS:
        return following[0] not in ("to", "about", "with") and _is_personal_subject(subject)
    set_off = lowered[0] in (",", "(") and following[0] in (",", ")", ".", ";", "", "and")
    return set_off and (is_person(word) or preceding[steps].istitle()) and word not in _THINGS


def _is_filler(word: str) -> bool:
    return word in _FILLERS or word in _LINKS or word == "(" or word.isdigit() or _is_modifier(word)


def _is_personal_subject(preceding: list[str]) -> bool:
    """`preceding` runs backwards from the verb."""
    steps = next(i for i, token in enumerate(preceding) if token.lower() not in _FILLERS | _COPULAS | {","})
    token = preceding[steps]
    word = token.lower()
    if word in _PERSONAL or is_person(word) or word in _ATTRIBUTE_LABELS:
        return True
    if word in ("and", "but"):  # "she lives here and is Black"
        return any(each.lower() in _PERSONAL or is_person(each) for each in preceding)
    return token.istitle() and is_content_word(word) and preceding[steps + 1].lower() not in _THINGS
