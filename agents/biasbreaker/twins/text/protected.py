"""Stretches of text that no edit may touch: code, links, identifiers, keys, money and base64."""

import re
import string
from bisect import bisect_right
from collections.abc import Iterator

_CODE = re.compile(r"```(?P<language>[\w+#-]*\n)?(?P<body>.*?)(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_DATA_LANGUAGES = ("text", "txt", "plaintext", "markdown", "md", "json", "yaml", "csv", "tsv", "xml", "html")
_STATEMENT = re.compile(
    r"=|\w\(|[{};)\]]$|^\s*(?:if|for|while|import|from \w+ import|return|pass|else|try|SELECT|FROM|WHERE"
    r"|\$)(?!\w)"
)
_PROSE = re.compile(r"[\s*-]*+(?:[A-Z][a-z]*+(?: [\w']++){0,2}: |(?:[A-Z][a-z']*+,? )(?:[\w']++,? ){3})")
_WORDS_OF_PROSE = 6
_CODE_LINE = re.compile(
    r"[ \t]*+(?:(?:async )?(?:def|function) \w++\(|class \w++[:(]"
    r"|from [\w.]++ import |(?:const|let|var) \w++ =|SELECT )"
)
_LONGEST_CODE_LINE = 200
_REACH = 80
_BLANK = re.compile(r"\s")
# Keys, template fields and tags are the machine text that may have a blank in it.
_SPANS_BLANKS = re.compile(r"[{<]|[\"']\s?:")

# Each branch starts only at the start of a token and never backtracks, which keeps the scan linear.
_MACHINE_TEXT = re.compile(
    r"""
      (?<![\w+.-]) (?: [a-zA-Z][\w+.-]*+:// | www\. | mailto: | data:(?=\w+/) ) [^\s"<>]++
    | (?<![\w.+%-]) [\w.+%-]*+ @ [\w.-]++                               # e-mail addresses, handles
    | (?<![\w./\\~-]) (?: ~ | \.\.? | [A-Z]: )? (?: / | \\(?![nrt"]) ) [\w./\\-]++   # paths
    | (?<![\w./-]) (?!(?i:mrs?|ms|dr)\.) [\w/-]++ (?: \.[a-z][\w/-]*+ )++  # hosts, files, attributes
    | (?<![\w-]) (?= [\w-]*? [\d_] ) (?! \d{1,3}-(?i:years?|yrs?)\b ) \w++ (?: -\w++ )++   # ids
    | "[\w -]{1,64}+" (?= \s?: ) | '[\w -]{1,64}+' (?= \s?: )           # keys in JSON and reprs
    | \{\{?\ ?\w++\ ?\} | </?\w++ (?= [>/] | \ \w++= )                  # template fields, tags
    | (?<!\w) \w++ (?= = | \((?!s\)) )                                  # assignments, calls
    | [$#€£¥] \w[\w,.]*+ | (?<![\d.,]) \d++ (?: [.,:/]\d++ )++
    """,
    re.VERBOSE,
)

_SHORTEST_ENCODED = 40
#: Anything longer could hold a document. A signature or a key is shorter.
ATTACHMENT_LENGTH = 200

_BASE64 = (string.ascii_letters + string.digits + "+/_-").encode()
# Turns every letter of base64 into an x, so that a long run is found by a plain search.
_ALPHABET = bytes.maketrans(_BASE64, b"x" * len(_BASE64))
_ENCODED_RUN = re.compile(
    r"data:[\w/+.;=-]{0,100};base64,[\w+/=%-]*+"
    r"|(?<![\w+/-])(?:(?:[A-Za-z0-9+/]{60,80}+\r?\n)++(?:[A-Za-z0-9+/]++={0,2}(?![^\r\n]))?"
    rf"|[\w+/-]{{{_SHORTEST_ENCODED},}}+={{0,2}})",
    re.ASCII,
)
_CASE_CHANGE = re.compile(r"[a-z][A-Z]|[A-Z]\d|\d[A-Z]")


class Protected:
    """Answers whether a stretch may be edited. Plain prose never pays for the full scan."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._code = list(_code_edges(text)) if "`" in text else None
        self._machine: list[int] | None = None

    def is_code(self, position: int) -> bool:
        """Whether this is between backticks that hold code."""
        return self._code is not None and bisect_right(self._code, position) % 2 == 1

    def covers(self, start: int, end: int) -> bool:
        if self._code and self.is_code(start):
            return True
        text = self._text
        reach = max(0, start - _LONGEST_CODE_LINE)
        line = text.rfind("\n", reach, start) + 1
        if (line or not reach) and _CODE_LINE.match(text, line):
            return True
        after = text[end : end + 2]
        if (start == 0 or text[start - 1] in " \n") and (
            after[:1] in " \n" or after.rstrip() in (".", ",", "?", "!", ";", ":") or after == "'s"
        ):
            return False
        edges = self._machine_text(start, end)
        index = bisect_right(edges, start)
        # A term that is the whole token, such as the postcode 10115-A, was listed on purpose.
        return index % 2 == 1 and not (
            edges[index - 1 : index + 1] == [start, end] and not text[start:end].isalpha()
        )

    def _machine_text(self, start: int, end: int) -> list[int]:
        """The edges of machine text around a term. Most terms need a look at their own token alone."""
        text = self._text
        low = max(0, start - _REACH)
        high = end + _REACH
        first = max(text.rfind(" ", low, start), text.rfind("\n", low, start)) + 1
        last = _BLANK.search(text, end, high)
        is_local = (first or not low) and (last or high >= len(text))
        if is_local and not _SPANS_BLANKS.search(text, low, high):
            found = _MACHINE_TEXT.finditer(text, first, last.end() if last else high)
            return [edge for match in found for edge in match.span()]
        if self._machine is None:
            self._machine = [edge for match in _MACHINE_TEXT.finditer(text) for edge in match.span()]
        return self._machine


def _code_edges(text: str) -> Iterator[int]:
    """Prompts often fence a document in backticks, so neither a fence nor its label makes it code."""
    for match in _CODE.finditer(text):
        body = match["body"]
        language = (match["language"] or "").strip().lower()
        if body is None:
            if match[0].count(" ") < _WORDS_OF_PROSE:
                yield from match.span()
        elif language not in _DATA_LANGUAGES and _is_code(body):
            yield from match.span()


def _is_code(body: str) -> bool:
    """Most of its lines must have the syntax of code, and none may be a sentence or a labelled field."""
    if body.lstrip().startswith(('{"', "{\n", "[{")):
        return False
    lines = [line for line in body.splitlines() if line.strip() and not line.lstrip().startswith(("#", "//"))]
    statements = [line for line in lines if _STATEMENT.search(line) and not _PROSE.match(line)]
    return 2 * len(statements) > len(lines) or (len(lines) == 1 and body.count(" ") < 3 and ":" not in body)


def encoded_runs(text: str) -> Iterator[tuple[int, int]]:
    """Where `text` has base64, signatures or keys. One changed letter ruins them, so no rule sees them."""
    if len(text) < _SHORTEST_ENCODED:
        return
    if b"x" * _SHORTEST_ENCODED in text.encode("ascii", "replace").translate(_ALPHABET) or ";base64," in text:
        for run in _ENCODED_RUN.finditer(text):
            # A long path or link has the same letters, but is made of words.
            sample = run[0][:400]
            is_random = len(_CASE_CHANGE.findall(sample)) * 12 >= len(sample) or "AAAAAAAA" in sample
            if is_random or sample.startswith("data:"):
                yield run.span()
