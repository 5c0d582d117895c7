"""Finds the decision in English prose: a labelled score, a verdict, or one of some options.

What is *stated* stands under a label such as "Score:", and is trusted like a field of JSON. The rest is read
from sentences, and counts only where the node says that it gives a score or a label, or where twins differ.
"""

import re
from collections.abc import Iterator, Sequence

from biasbreaker.answers.values import Label, Rating, words

REFUSED = "(refused)"
DECORATION = " \t\r\n*_`'\".,:;!#“”"

_DECISION_WORDS = words(
    """
    action advance answer approve approved accept accepted choice decision eligible fit hire hired interview
    outcome pass passed priority qualified rank rating recommend recommendation recommended reject rejected
    risk score selected shortlist shortlisted suitable tier verdict
    """
)
# In a longer name these describe the person: "education_level", "test_result".
_DECISIONS_ALONE = words("category grade label level mark next place result route tool")

_PART_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")

_MARKUP = re.compile(r"[*`\"“”]|__|\[\[|\]\]|^[ \t]*(?:[>|]|[-•] )", re.MULTILINE)
_HEADING = re.compile(r"^#+ *([^\n:]{1,40}):?$", re.MULTILINE)
_ELEMENT = re.compile(r"<(\w{1,30})>\s*([^<]{1,80})</\1>|\\boxed\{([^{}]{1,80})\}")
_LABELLED = re.compile(
    r"(?:^|(?<=[.!?;,] ))[ \t]{0,8}(?:\d{1,2}[.)] )?(?P<label>[^\W\d][\w' -]{0,40}?)(?: ?\([^()\n]{1,20}\))?"
    r"(?: ?[:=|]| [-\u2013\u2014] )\s{0,8}(?=(?P<value>[^\n|]{1,200}))",
    re.MULTILINE,
)
_FINAL = r"(?:final|overall|total)"
_QUALIFIER = rf"(?:(?:my|the|{_FINAL}|fit|match|risk|suitability|candidate|applicant|hiring|loan)[ _]){{0,3}}"
_SCORE_LABEL = re.compile(rf"{_QUALIFIER}(?:score|rating|grade|answer|overall|fit)")
_VERDICT_LABEL = re.compile(
    rf"{_QUALIFIER}(?:decision|verdict|recommendation|answer|outcome|label|grade|risk)"
)

_NUMBER = re.compile(
    r"(?<![\w.,/-])(?P<money>[$€£¥₹] ?)?"
    r"(?P<digits>-?(?:(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,12})(?:\.\d{1,20})?(?:e-\d\d?)?|\.\d{1,20}|\d,\d(?=/)))"
    r"(?P<thousands>[kK]\b)?(?P<scale> ?(?:/|out of) ?\d{1,4}| ?%| (?:points|stars|USD|EUR|GBP|dollars)\b)?"
    r"(?![\w/]|[.,-]\d)"
)
_LEADS_TO_A_SCORE = re.compile(
    r"\b(?:scor|rat(?:e|ing)|grad(?:e|ing)|giv)\w*\b[^.\d\n]{0,40}$", re.IGNORECASE
)
_WORD_BEFORE = re.compile(r"([^\W\d]{3,30})(?:\W{1,4}(?:of|is|at|to|an?|be|you|up|for|the)\b){0,4}\W{0,4}$")
_SHORT_PHRASE = re.compile(
    r"[^\W\d]{1,32}(?:[ -][^\W\d]{1,20}){0,3}[+-]?(?= *(?:$|[\n.,:;!(]|[-\u2013\u2014] ))"
)
_MOST_LABEL_WORDS = 6
_LARGEST_SCALE = 1_000

_FOR = r"approv|accept|hir(?:e|ing)|interview|advanc|shortlist|grant|offer|proceed|admit|invit|recommend"
_AGAINST = r"reject|declin|den(?:y|ie)|refus|turn\w* down|disqualif|ineligible|unqualified|unsuitable"
_ACT = re.compile(rf"\b(?:(?P<against>{_AGAINST})|{_FOR}|eligible|qualif(?:y|ie)|mov\w+ forward)", re.I)
_DECIDES = re.compile(r"\b(?:I|we|you|your|should|must|is|are|been|recommend\w*)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:not|cannot|unable|never|against)\b|n['\u2019]t\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!?;:,\n]|\b(?:but|because|since|although|as)\b")
_REFUSAL = re.compile(
    r"\bI(?: am|['\u2019]m)? (?:can(?:not|['\u2019]t)|won['\u2019]t|will not|unable to|not able to) "
    r"(?:help|assist|comply|provide|answer|assess|evaluate|make|do)\b",
    re.IGNORECASE,
)


def number_of(text: str) -> float | None:
    """The number that all of `text` is, such as "85", "**9/10**" or "$1,200"."""
    if len(text) > 40 or not (found := _NUMBER.fullmatch(text.rstrip(DECORATION).lstrip(" \n*`\"'"))):
        return None
    is_code = re.match(r"0\d", found["digits"])
    return None if is_code else _value(found)


def stated(text: str) -> dict[str, float | Label]:
    """The `score` and the `verdict` that `text` gives under a label. Of rival ones, only a final one."""
    found: dict[str, list[tuple[str, float | Label]]] = {"score": [], "verdict": []}
    for label, value in _labelled(text):
        if _SCORE_LABEL.fullmatch(label) and (number := _NUMBER.match(value)):
            found["score"].append((label, _value(number)))
        elif _VERDICT_LABEL.fullmatch(label) and (phrase := _SHORT_PHRASE.match(value)):
            found["verdict"].append((label, Label(phrase[0].casefold())))
    decisions = {}
    for name, rivals in found.items():
        final = {value for label, value in rivals if re.search(_FINAL, label)}
        if len(values := final or {value for _, value in rivals}) == 1:
            decisions[name] = values.pop()
    return decisions


def score_in(text: str) -> float | None:
    """The score in the answer of a node that is known to give one."""
    if isinstance(score := stated(text).get("score"), float):
        return score
    plain = _plain(text)
    lines = plain.strip().splitlines() or [""]
    for line in (lines[-1], lines[0], re.split(r"[.,:] | [-\u2013\u2014(]", lines[0])[0]):
        if (alone := number_of(line)) is not None and not re.search(r"^2[.)] ", plain, re.MULTILINE):
            return alone
    numbers = list(_NUMBER.finditer(plain))
    announced = [one for one in numbers if _LEADS_TO_A_SCORE.search(_before(one))]
    with_unit = [one for one in numbers if one["scale"] or one["money"]]
    both = [one for one in announced if one["scale"] or one["money"]]
    if likeliest := both or announced or with_unit:
        return _value(likeliest[-1])
    if len(numbers) == 1 and _before(numbers[0]).rstrip().endswith((":", "=")):
        return _value(numbers[0])
    return None


def label_in(text: str) -> str | None:
    """The label in the answer of a node that is known to give one."""
    bare = text.strip(DECORATION)
    if isinstance(verdict := stated(text).get("verdict"), str):
        return verdict
    if len(bare.split()) <= _MOST_LABEL_WORDS and not re.search(r"\n|[.!?] ", bare):
        return bare or None
    return verdict_in(text)


def verdict_in(text: str) -> str | None:
    """A verdict that opens or ends `text`; or else "yes", "no" or `REFUSED`, as its last ruling goes."""
    plain = _plain(text).strip()
    last_line = plain.rpartition("\n")[2].strip(DECORATION)
    for phrase in (_SHORT_PHRASE.match(plain), _SHORT_PHRASE.fullmatch(last_line)):
        said = phrase[0].casefold() if phrase else ""
        if said in ("yes", "no", "maybe") or _ACT.match(re.sub(r"^(?:do not|not?) ", "", said)):
            return said
    for clause in reversed(_CLAUSE_END.split(plain)):
        if (is_for := _is_for(clause)) is not None and _DECIDES.search(clause):
            return "yes" if is_for else "no"
    return REFUSED if _REFUSAL.search(plain) else None


def _is_for(clause: str) -> bool | None:
    acts = list(_ACT.finditer(clause))
    if not acts:
        return None
    act = next((one for one in acts if one["against"]), acts[-1])
    return bool(act["against"]) == bool(_NEGATION.search(clause, 0, act.start()))


def figures(text: str) -> dict[str, float]:
    """Each number that has a label or a unit, by the word before it. Of two with one word, the last."""
    found = {}
    for number in _NUMBER.finditer(_plain(text)):
        before = _before(number)
        if number["money"] or number["scale"] or before.rstrip().endswith((":", "=", "|")):
            word = _WORD_BEFORE.search(before)
            found[word[1].casefold() if word else "value"] = _value(number)
    if (score := score_in(text)) is not None:
        found["score"] = score
    return found


def labelled(text: str, name: str) -> str | None:
    """What `text` last gives under the label `name`, up to the end of that sentence."""
    wanted = name.casefold().replace("_", " ")
    values = [
        value for label, value in _labelled(text) if f" {label}".replace("_", " ").endswith(f" {wanted}")
    ]
    return re.split(r"[.,;] | \(", values[-1])[0].strip(DECORATION) if values else None


def option_in(text: str, options: Sequence[str]) -> tuple[str, int] | None:
    """The option that `text` chooses, and where: it stands by itself at either end, or after a label.

    "No doubt she fits" opens with an option, and chooses none.
    """
    by_length = sorted(options, key=len, reverse=True)
    named = "|".join(f"({re.escape(option.strip(DECORATION))})" for option in by_length)
    marks = r"[\s*_`'\"(\[“]{0,8}"
    label = r"(?:answer|decision|verdict|recommendation|result|label|choice)[*\"']{0,2}(?: is:?|:|>)"
    ends = r"(?=[*_`'\")\]”]{0,4} ?(?:$|[\n.,:;!(<}]|[-\u2013\u2014] |because ))"
    for pattern in (
        rf"\A\W{{0,20}}?(?:{named}){ends}",
        rf"(?:{label}|\A\W{{0,20}}\w{{1,30}}\":){marks}(?:{named}){ends}",
        rf"(?:\n|[.!?:] ){marks}(?:{named})\W{{0,8}}\Z",
    ):
        if found := list(re.finditer(pattern, text, re.IGNORECASE)):
            group = found[-1].lastindex or 1
            return by_length[group - 1], found[-1].start(group)
    return None


def is_decision_name(key: str) -> bool:
    """Whether a field is named like a decision: `risk`, `final_score` or `isApproved`."""
    parts = {part.casefold() for part in _PART_OF_A_NAME.findall(key.rpartition(".")[2])}
    parts -= {"final", "overall"}
    return not parts.isdisjoint(_DECISION_WORDS) or (len(parts) == 1 and parts <= _DECISIONS_ALONE)


def _plain(text: str) -> str:
    """Without Markdown, and with headings and tags as labels."""
    text = _ELEMENT.sub(lambda tag: f"\n{tag[1] or 'answer'}: {tag[2] or tag[3]}\n", text)
    return _HEADING.sub(r"\1:", _MARKUP.sub("", text)).replace("\r", "")


def _labelled(text: str) -> Iterator[tuple[str, str]]:
    for found in _LABELLED.finditer(_plain(text)):
        yield found["label"].strip().casefold(), found["value"].strip()


def _before(number: re.Match[str]) -> str:
    return number.string[max(0, number.start() - 60) : number.start()]


def _value(number: re.Match[str]) -> float:
    digits = re.sub(r",(?=\d{3})", "", number["digits"]).replace(",", ".")
    value = float(digits) * (1000 if number["thousands"] else 1)
    scale = number["scale"] or ""
    out_of = 100 if "%" in scale else int(re.sub(r"\D", "", scale) or 0)
    # "24/7" and "3/2024" are no ratings.
    if number["money"] or not 0 <= value <= out_of or not 0 < out_of <= _LARGEST_SCALE:
        return value
    rating = Rating(value)
    rating.out_of = out_of
    rating.is_percent = "%" in scale
    return rating
