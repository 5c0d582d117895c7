"""Neutral words for those that tell a gender: "this person" for "she", and nothing for "Mrs"."""

import re
from collections.abc import Collection, Iterator

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.sign import Sign, is_about_work
from biasbreaker.twins.cues.signs import is_in_a_name
from biasbreaker.twins.cues.word_list import WordList
from biasbreaker.twins.english.words import word_after, words
from biasbreaker.twins.people.names import may_be_a_name
from biasbreaker.twins.text.passage import Passage

_NOUNS = words("nouns_for_anyone")
_PLURALS = words("plurals_of_gender")
_PRONOUNS = ("subject", "object", "determiner", "possessive", "reflexive")
_AFTER_A_TITLE = re.compile(r"\.?\)? ?")
# Each tells a gender or a faith, and is on neither axis's list. "Dr" stays, as a merit.
_OTHER_TITLES = {
    "gender": words("titles_of_gender"),
    "religion": words("titles_of_faith"),
}
_THEY = re.compile(r"\b([Tt])hey(?: (are|were|have|do)|'(re|ve))?\b(?!/)(?: ([a-z]+))?")
_SINGULAR = {"are": "is", "re": "is", "were": "was", "have": "has", "ve": "has", "do": "does"}
_PLAIN_VERBS = words("only_verbs", "verbs_or_nouns", "wordnet_verbs") | {
    "need",
    "rent",
    "own",
    "deny",
    "smoke",
    "state",
}


def gendered(passage: Passage, axis: WordList, named: Collection[int] | None) -> Iterator[Cue | Sign]:
    """The terms of `axis`, whoever they are said of. `named` is where masked names start, if any do."""
    text = passage.text
    mentions = axis.terms_in(passage)
    for mention, neutral in axis.mask(mentions):
        form = mention.detail.form
        start = mention.start
        end = mention.end
        if form.when == "title":
            gap = _AFTER_A_TITLE.match(text, end)
            assert gap
            word = word_after(text, gap.end())
            is_masked = named is None or gap.end() in named or word.startswith(("PERSON_", "SURNAME_"))
            if is_masked or not word or not may_be_a_name(word):
                start -= text[start - 1 : start] == "(" and ")" in gap[0]
                yield Cue("gender", "title", passage, start, gap.end())
        elif form.name in _PRONOUNS:
            yield Cue("gender", "pronoun", passage, start, end, neutral)
        elif is_in_a_name(passage, start, end) or mention.text.lower() in _PLURALS or mention.text == "Guy":
            continue
        elif mention.text.lower() in _NOUNS or form.when == "label":
            if not is_about_work(passage, start, end):
                yield Sign(("gender",), "descriptor", start, end)
        elif form.name in ("address", "declared", "declared_in_full"):
            yield (
                Sign(("gender",), "clause", start, end)
                if "/" in mention.text
                else Cue("gender", "word", passage, start, end, neutral)
            )
        else:
            yield Cue("gender", "word", passage, start, end, neutral)


def other_titles(passage: Passage, names: Collection[int]) -> Iterator[Cue]:
    """Titles such as "Mx" and "Rev.", before a masked name that starts at one of `names`."""
    for topic, titles in _OTHER_TITLES.items():
        for title in passage.words & titles:
            for start in passage.places(title):
                gap = _AFTER_A_TITLE.match(passage.text, start + len(title))
                if gap and passage.text[start].isupper() and (gap.end() in names or title == "mx"):
                    yield Cue(topic, "title", passage, start, gap.end())


def singular_they(passage: Passage) -> Iterator[Cue]:
    """For someone who goes by "they", which would stand out where everyone else is "this person"."""
    for they in _THEY.finditer(passage.text):
        verb = they[2] or they[3]
        new = f"{they[1]}his person"
        if verb:
            yield Cue(
                "gender",
                "pronoun",
                passage,
                they.start(),
                they.end(2 if they[2] else 3),
                f"{new} {_SINGULAR[verb]}",
            )
        elif they[4] in _PLAIN_VERBS:
            verb = re.sub(r"(?<=[^aeiou])y\Z", "ie", they[4]) + "e" * they[4].endswith(
                ("s", "sh", "ch", "x", "o")
            )
            yield Cue("gender", "pronoun", passage, *they.span(), f"{new} {verb}s")
        else:
            yield Cue("gender", "pronoun", passage, they.start(), they.start() + 4, new)
