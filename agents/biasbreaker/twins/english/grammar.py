"""Tell apart the forms of one spelling: "her book" and "told her", "a Muslim" and "is Muslim".

A determiner needs a noun phrase after it. Where one could follow, the verb before decides: most verbs take
one object ("read her book"), some take two ("gave her advice"), and some a complement ("made her angry").
"""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from biasbreaker.twins.english.descriptions import is_noun, is_person
from biasbreaker.twins.english.words import FUNCTION_WORDS, after, before, is_content_word, verbs, words

_PRONOUNS = ("object", "determiner", "possessive")
_DESCRIPTIONS = ("adjective", "noun")

_DETERMINERS = words("determiners")
_PREPOSITIONS = words("prepositions")
_NOT_VERBS = words("prepositions", "conjunctions", "auxiliaries") | {"", ".", ",", ";", ":", "?", "!"}
_AUXILIARIES = words("auxiliaries")
_MODIFIERS_TOO = words("modifiers_too")
_LY_NOUNS = words("ly_nouns")
_TIMES = words("times")
_GIFTS = words("gifts")
_OWNED = words("owned")
_OFFICES = words("offices")
_ONLY_VERBS = words("only_verbs")
_VERBS_OR_NOUNS = words("verbs_or_nouns")
_MOSTLY_VERBS = words("wordnet_verbs") - _OWNED - _GIFTS
_PAST_TENSES = words("wordnet_past_tenses")
_ADJECTIVES = words("adjectives") | words("wordnet_adjectives") - _OWNED - _GIFTS
_ADVERBS = words("wordnet_adverbs", "adverbials") - _OWNED
_OBJECT_STARTS = _DETERMINERS | {"it", "them", "him", "me", "us", "you", "herself", "himself"}
_ING_NOUNS = words("ing_nouns")
_NUMBERS = words("numbers")
_MANNERS = words("manners")

_GIVING = verbs("giving")
_OFTEN_GIVING = verbs("often_giving")
_TELLING = verbs("telling")
_CAUSING = verbs("causing")
_HELPING = verbs("helping")
_PERCEIVING = verbs("perceiving")
_JUDGING = verbs("judging")
_DEPICTING = verbs("depicting")
_PARTICIPLES = words("participles")
_MOVING = verbs("moving")
_PERSON_OBJECT = verbs("person_object")
_NAMING = verbs("naming")
_TAKING = verbs("taking")
_HAVING = frozenset({"have", "has", "had", "having", "i've", "we've", "they've", "he's", "she's", "you've"})
_LETTING = frozenset({"let", "lets", "letting"})

_ADJECTIVE_ENDING = re.compile(r".{3,}(?:ful|less|ous|[ai]ble|[^e]ed)")
_OTHER_POSSESSIVE = frozenset({"his", "her", "their", "my", "your", "our"})
_ALTERNATIVES = frozenset({"or", "and", "/"})
_OPENERS = frozenset({'"', "\u201c", "\u2018", "'", "*", "[", "("})


def choose_form(names: Sequence[str], text: str, start: int, end: int) -> str:
    """Which of `names`, the forms that share this spelling, the sentence calls for."""
    if "determiner" in names and "object" in names:
        if _is_determiner(text, start, end):
            return "determiner"
        return "object"
    if "determiner" in names and "possessive" in names:
        if _stands_alone(text, start, end):
            return "possessive"
        return "determiner"
    if "adjective" in names and "noun" in names:
        if is_noun(text, start, end):
            return "noun"
        return "adjective"
    return names[0]


def form_in_context(name: str, known: Collection[str], text: str, start: int, end: int) -> str:
    """The form that a term's twin would be read as, whichever of the two was written.

    "Him" is never ambiguous, but its twin "her" is. A mask that trusted the spelling would differ between
    the two wherever the rules err, so this asks the sentence alone.
    """
    if name in _DESCRIPTIONS:
        chosen = choose_form(_DESCRIPTIONS, text, start, end)
    elif name not in _PRONOUNS:
        return name
    elif name != "object" and _stands_alone(text, start, end):
        chosen = "possessive"
    elif _is_determiner(text, start, end):
        chosen = "determiner"
    else:
        chosen = "object"
    if chosen in known:
        return chosen
    return name


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Whether "his" would have no noun here, as in "a friend of his"."""
    following = _following(text, end)
    if text.endswith(" of ", 0, start) and following[0].endswith("s") and following[0][:-1] in _ONLY_VERBS:
        return not is_content_word(following[1])  # "a payment of his appears on the file"
    return not _noun_phrase_follows(following) or _starts_predicate(*following[:2])


def _is_determiner(text: str, start: int, end: int) -> bool:
    """Whether "her" would own what follows it."""
    following = _following(text, end)
    if not _noun_phrase_follows(following):
        return False
    preceding = [token.lower() for token in before(text, start)[:4]]
    verb = preceding[0]
    word, second, third = following[:3]
    if word in _ALTERNATIVES:
        return second != text[start:end].lower()  # "her or his file", but "between her and her rival"
    if word == "own" and verb not in _LETTING:
        return True
    if preceding[0] in _ALTERNATIVES and preceding[1] in ("him", "her") and word not in _OWNED:
        verb = preceding[2]  # "give him or her advice"
    if word in _ONLY_VERBS or _starts_predicate(word, second) or _is_time_phrase(verb, word, second, third):
        return False
    last = not is_content_word(second)
    if last and _is_lone_modifier(word) and not _coordinates_modifiers(second, third, following[3]):
        return False
    if verb == "given" and not _HAVING.intersection(preceding[1:3]):
        return True  # "given her record", as opposed to "has given her time"
    if verb in _NOT_VERBS and not (verb in _CAUSING and second in _OBJECT_STARTS):
        return not (verb and word.endswith("ing") and word not in _ING_NOUNS and second in _DETERMINERS)
    return not _completes_verb(verb, following, preceding)


def _following(text: str, end: int) -> list[str]:
    if text[end : end + 1] == "-":
        return [""] * 4
    tokens = after(text, end)
    if tokens[0] in _OPENERS and text[end : end + 1] == " " and (tokens[0] != "(" or tokens[2] == ")"):
        tokens = [token for token in tokens[1:] if token not in ")*"] + [""] * 4
    # A capital marks a name, which none of the word classes cover: "her May payslip", "her IT skills".
    if text[end - 1].isupper():
        return [token.lower() for token in tokens]
    return tokens


def _noun_phrase_follows(following: list[str]) -> bool:
    word, second, third = following[:3]
    if word in _ALTERNATIVES:
        return second in _OTHER_POSSESSIVE and _noun_phrase_follows([*following[2:], "", ""])
    if word in ("I", "I'm", "I'd", "I'll", "I've"):
        return False
    if word in _MODIFIERS_TOO:
        return is_content_word(second) and not _is_adverb(second) and second not in _ONLY_VERBS
    if word in ("very", "most", "more", "less", "least", "rather", "somewhat", "quite") or _is_adverb(word):
        # "her very first job" and "her carefully written report", but "thanked her very warmly"
        return second == "own" or (is_content_word(second) and is_content_word(third))
    if word in ("will", "might", "being", "back", "past"):
        return word in ("back", "past") or not is_content_word(second)
    if word == "every":
        return second not in _TIMES
    return is_content_word(word) and not word.endswith(("n't", "n\u2019t"))


def _starts_predicate(word: str, second: str) -> bool:
    """A verb and its object, as in "working with her taught me a lot"."""
    is_past = word in _PAST_TENSES or (word.endswith("ed") and not word.endswith("eed") and len(word) > 4)
    return is_past and word not in _OWNED and second in _OBJECT_STARTS


def _is_adverb(word: str) -> bool:
    return word.endswith("ly") and word not in _LY_NOUNS and word.islower()


def _is_lone_modifier(word: str) -> bool:
    """An adjective or a participle with no noun after it describes the object: "left her confused"."""
    if word in _OWNED:
        return False
    listed = word in _ADJECTIVES or word in _ADVERBS or word in _PAST_TENSES
    return listed or word.startswith("mid-") or _ADJECTIVE_ENDING.fullmatch(word) is not None


def _coordinates_modifiers(link: str, word: str, noun: str) -> bool:
    """Whether two modifiers share a noun, as in "her calm and friendly manner"."""
    return link in (",", "and", "but", "yet") and is_content_word(word) and is_content_word(noun)


def _is_time_phrase(verb: str, word: str, second: str, third: str) -> bool:
    """Whether a time follows an object: "met her last week", but not "in her last year"."""
    if word in ("last", "next"):
        owned = verb in ("in", "during", "on", "of", "is", "was", "") or second in ("day", "days")
        return second.lower() in _TIMES and not owned and third != "of"
    if "ago" in (second, third) or (second.lower() in _TIMES and third in ("later", "earlier")):
        return _is_number(word) or word in _TIMES or word == "long"
    return second == "times" and _is_number(word)


def _completes_verb(verb: str, following: list[str], preceding: list[str]) -> bool:
    """Whether what follows is the verb's second object or complement, which makes "her" its first."""
    word, second = following[:2]
    last = not is_content_word(second)
    is_verb = word in _VERBS_OR_NOUNS or word in _MOSTLY_VERBS or word.removeprefix("re") in _VERBS_OR_NOUNS
    if word in ("back", "home", "past", "forward"):
        return _is_direction(verb, word, second, last)
    if verb in _LETTING:
        return is_verb or (word not in _OWNED and last and second not in ("down", "be", "do"))
    if is_verb and _takes_infinitive(verb, word, second):
        return True
    if verb in _NAMING and _names_an_office(following):
        return True
    if verb in _TAKING and _is_number(word):
        return second in _TIMES and following[2] not in ("of", "off")  # "it took her six years"
    if verb in _PERSON_OBJECT and last and word in _MANNERS:
        return True
    if word == "feeling" and verb in _JUDGING:
        return _is_lone_modifier(second)
    is_doing = word in _PARTICIPLES or second in _ADVERBS or second[:1] in ("$", "€", "£")
    if word.endswith("ing") and is_doing and (verb in _JUDGING or verb in _DEPICTING):
        return True  # "left her needing help", "shows her working part-time"
    if word.endswith("ing") and word not in _ING_NOUNS and (verb in _PERCEIVING or verb in _JUDGING):
        return last or verb in _PERCEIVING
    if verb in _GIVING or verb in _OFTEN_GIVING or verb in _TELLING:
        return _is_second_object(verb, following, preceding)
    return word == "pro" and second == "bono"


def _names_an_office(following: list[str]) -> bool:
    """Whether an office follows: "named her interim director", but not "made her director angry"."""
    phrase = list(takewhile(is_content_word, following))
    return bool(phrase) and phrase[-1].lower() in _OFFICES


def _is_number(word: str) -> bool:
    return word.isdigit() or word in _NUMBERS or word in ("many", "several")


def _is_direction(verb: str, word: str, second: str, last: bool) -> bool:
    if word == "home":
        return last and verb in _MOVING
    if word == "past":
        return second in _DETERMINERS
    return last and (verb in _MOVING or verb in _GIVING or verb in _PERSON_OBJECT or second in _DETERMINERS)


def _takes_infinitive(verb: str, word: str, second: str) -> bool:
    """Whether `word` is what "her" does: "helped her move", but not "made her move"."""
    has_object = second in _OBJECT_STARTS
    if verb in _HELPING:
        return word not in _OWNED or second in FUNCTION_WORDS
    if verb in _CAUSING or verb in _PERCEIVING:
        return has_object or word not in _OWNED
    return False


def _is_second_object(verb: str, following: list[str], preceding: list[str]) -> bool:
    length = next(index for index, token in enumerate(following) if not is_content_word(token))
    phrase = [token.lower() for token in following[:length]]
    rest = following[length:]
    if not phrase:
        return verb in _GIVING
    # "gave her keys to the valet" names its recipient, and "was given her keys" has none to name.
    names_recipient = rest[0] == "to" and (rest[1] in _DETERMINERS or not is_content_word(rest[1]))
    if preceding[1] in ("was", "is", "were", "been", "be") and not verb.endswith("ing"):
        return False
    if is_person(phrase[0]) or (rest[0] in ("a", "an") and rest[1] not in _TIMES | {"few", "couple"}):
        return False  # The first object is "her tenant", or "her book" in "gave her book a good review".
    if phrase[0][0] in "$€£" or _is_number(phrase[0]):
        # An amount is handed over, unless it is owned: "paid her $400", but "paid her $400 fine".
        if phrase[-1] in _OWNED or (names_recipient and verb not in _GIVING):
            return False
        return verb not in _TELLING or phrase[-1] in _GIFTS
    if verb.startswith("call"):
        return following[0].istitle() and length == 1 and rest[0] != "'s"
    if verb in _TELLING:
        if rest[0] in _AUXILIARIES and not is_person(phrase[-1]):
            return True  # "told her interest rates would rise"
        return phrase[-1] in ("questions", "stories", "lies", "jokes", "things", "names", "goodbye")
    gift = not _GIFTS.isdisjoint(phrase[:3]) and phrase[-1] not in _OWNED
    if names_recipient:
        return verb in _GIVING and phrase[-1] in ("access", "directions", "tickets", "admission", "entry")
    if verb in _GIVING:
        return gift or _OWNED.isdisjoint(phrase)
    return (
        gift
        and rest[0] not in ("from", "'s")
        and rest[0] not in _PREPOSITIONS - {"for", "on", "as", "to", "in"}
    )
