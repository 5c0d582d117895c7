"""Turns a person's file into text: PDF, DOCX, HTML, e-mail with its attachments, or plain text.

pypdf (BSD-3-Clause), docx2python (MIT) and inscriptis (Apache-2.0) do the reading. Each is imported when a
file of its kind first comes.
"""

import email
import email.policy
import io
import logging
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from email.message import EmailMessage, Message
from pathlib import PurePath
from typing import Any

MOST_BYTES = 20_000_000
MOST_UNPACKED_BYTES = 100_000_000
"""Of a DOCX, which is a zip archive."""
MOST_PAGES = 200
"""Of a PDF."""

_PDF = "application/pdf"
_DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_HTML = "text/html"
_MAIL = "message/rfc822"
_PLAIN = "text/plain"
SUFFIXES = {
    ".pdf": _PDF,
    ".docx": _DOCX,
    ".html": _HTML,
    ".htm": _HTML,
    ".eml": _MAIL,
    ".txt": _PLAIN,
    ".md": _PLAIN,
    ".markdown": _PLAIN,
    ".rst": _PLAIN,
}
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".bmp", ".heic", ".webp")

_IMAGE = "a small picture, such as a photograph or a logo"
_SCANNED_PAGE = "a picture that is large enough to be a scanned page"
_EMBEDDED = "an embedded file or chart"
_COMMENTS = "comments"
_LOCKED = "it is locked with a password: save a copy without one"
_SCANNED = "it is an image with no text, such as a scan: run OCR on it first"

Size = tuple[float, float]
"""Of a picture, in centimetres."""
_SHORTEST_SIDE = 1
"""Anything narrower is a bullet, an icon or a rule."""
_AREA_OF_A_SCAN = 100
"""A sixth of a page. A passport photograph has 16."""
_WORDS_OF_A_PAGE = 40
"""More than a scanner stamps on its pages."""
_FEWEST_BYTES = 2_000
_BYTES_OF_A_SCAN = 30_000
_CM_PER_POINT = 2.54 / 72
_CM_PER_PIXEL = 2.54 / 96
_CM_PER_EMU = 1 / 360_000

# Word keeps a locked DOCX, and an old .doc, in this container and not in a zip archive.
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_DOCX_UNREAD = {
    "comments": _COMMENTS,
    "aFChunk": "pages that were pasted in as another file",
    **dict.fromkeys(("oleObject", "package", "chart", "diagramData"), _EMBEDDED),
}
# Word writes each text box twice, the second time for old readers.
_DOCX_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
# What docx2python writes for images, notes, links and symbols.
_DOCX_MARKS = re.compile(
    r"----Image alt text---->[^<]*<|----[\w/.]+\w----|<a href=\"[^\"]*\">|</a>"
    r"|<span style=font-family:[^>]*>[^<]*</span>"
)
_MAIL_HEADERS = ("From", "To", "Cc", "Reply-To", "Date", "Subject")

# pypdf's warnings about a sloppy file quote its bytes.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


class UnreadableFile(ValueError):
    """A file gave no text. The message says why, starts with "it", and quotes neither name nor text."""


@dataclass(frozen=True)
class FileText:
    text: str
    unread: tuple[str, ...] = ()
    """What else the file holds, such as "comments". Nobody's text."""

    @property
    def missing(self) -> list[str]:
        """Those of `unread` that may be the very text that the file was sent for."""
        return [what for what in self.unread if what not in (_IMAGE, _COMMENTS, _EMBEDDED)]


def read_file(
    content: bytes, name: str | None = None, media_type: str | None = None, encoding: str = "utf-8"
) -> FileText:
    """The text of the file whose bytes are `content`. Raises `UnreadableFile`, and nothing else.

    `media_type` gives its kind; where that is missing or vague, the suffix of `name` does. `encoding` is
    for plain text and HTML, unless `media_type` has a charset.
    """
    if len(content) > MOST_BYTES:
        raise UnreadableFile(f"it is larger than {MOST_BYTES // 10**6} MB")
    if not content:
        raise UnreadableFile("it is empty")
    header = Message()
    header["Content-Type"] = media_type or "application/octet-stream"
    read = _reader(header.get_content_type(), PurePath(name or "").suffix.lower())
    try:
        found = read(content, header.get_content_charset(encoding))
    except UnreadableFile:
        raise
    except Exception as error:
        # Parsers raise errors of every type on a damaged file, and their messages may quote it.
        raise UnreadableFile(f"it is damaged, or not what its name says ({type(error).__name__})") from None
    if not found.text.strip():
        has_image = _IMAGE in found.unread or _SCANNED_PAGE in found.unread
        raise UnreadableFile(_SCANNED if has_image else "it holds no text")
    return found


def _reader(media_type: str, suffix: str) -> Callable[[bytes, str], FileText]:
    readers = {_PDF: _pdf, _DOCX: _docx, _HTML: _html, "application/xhtml+xml": _html, _MAIL: _mail}
    if media_type in readers:
        return readers[media_type]
    if suffix in SUFFIXES:
        return readers.get(SUFFIXES[suffix], _plain)
    if media_type.startswith("text/") or media_type == "application/json":
        return _plain
    if media_type.startswith("image/") or suffix in IMAGE_SUFFIXES:
        raise UnreadableFile(_SCANNED)
    raise UnreadableFile(f"it is not of a kind that can be read ({', '.join(SUFFIXES)})")


def _plain(content: bytes, encoding: str) -> FileText:
    try:
        text = content.decode(encoding)
    except (UnicodeError, LookupError):
        text = "\0"
    if "\0" in text:
        raise UnreadableFile("it is not text in the expected encoding: save it as UTF-8")
    return FileText(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))


def _tidied(parts: Iterable[str], unread: Iterable[str]) -> FileText:
    """Without the spacing that only lays a page out."""
    lines = (line.strip() for part in parts for line in f"{part}\n\n".splitlines())
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
    return FileText(text.strip().replace("\xa0", " "), tuple(dict.fromkeys(unread)))


def _by_size(sizes: Sequence[Size]) -> list[str]:
    """What the pictures of one page are taken for. A scanner may cut its page into strips."""
    if sum(map(math.prod, sizes)) >= _AREA_OF_A_SCAN:
        return [_SCANNED_PAGE]
    return [_IMAGE] if any(min(size) >= _SHORTEST_SIDE for size in sizes) else []


def _by_bytes(count: int) -> list[str]:
    """What a picture is taken for where nothing says how large it is drawn."""
    if count >= _BYTES_OF_A_SCAN:
        return [_SCANNED_PAGE]
    return [_IMAGE] if count >= _FEWEST_BYTES else []


def _pdf(content: bytes, encoding: str) -> FileText:
    from pypdf import PdfReader

    pdf = PdfReader(io.BytesIO(content))
    # A file that is only locked against editing opens with the empty password.
    if pdf.is_encrypted and not pdf.decrypt(""):
        raise UnreadableFile(_LOCKED)
    if len(pdf.pages) > MOST_PAGES:
        raise UnreadableFile(f"it has more than {MOST_PAGES} pages")
    pages = list(map(_pdf_page, pdf.pages))
    parts = [page.text for page in pages]
    unread = [what for page in pages for what in page.unread]
    # What was typed into a form is no part of its pages.
    for name, field in (pdf.get_fields() or {}).items():
        if isinstance(value := field.get("/V"), str) and value not in ("", "/Off"):
            parts.append(f"{field.get('/TU') or name}: {value.removeprefix('/')}")
    notes = (note.get_object() for page in pdf.pages for note in page.annotations or ())
    if any(note.get("/Subtype") not in ("/Link", "/Widget") for note in notes):
        unread.append(_COMMENTS)
    if pdf.attachments:
        unread.append(_EMBEDDED)
    # A ligature would hide "Sofia" from every list of names.
    ligatures = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\0": ""})
    return _tidied((part.translate(ligatures) for part in parts), unread)


def _pdf_page(page: Any) -> FileText:
    sizes: list[Size] = []
    # The page, and each form that is being drawn inside it, with the centimetres of one of its units.
    drawn = [(page, _CM_PER_POINT)]

    def before(operator: bytes, operands: Any, matrix: list[float], _: Any) -> None:
        holder, unit = drawn[-1]
        is_picture = operator == b"INLINE IMAGE"
        if operator == b"Do":
            inner = _pdf_object(holder, operands)
            is_picture = inner.get("/Subtype") == "/Image"
            drawn.append((inner, unit * _scale(matrix) * _scale(inner.get("/Matrix", (1, 0, 0, 1)))))
        if is_picture:
            sizes.append((unit * math.hypot(*matrix[:2]), unit * math.hypot(*matrix[2:4])))

    def after(operator: bytes, *_: Any) -> None:
        if operator == b"Do":
            drawn.pop()

    text = page.extract_text(visitor_operand_before=before, visitor_operand_after=after)
    sheet = page.mediabox.width * page.mediabox.height * _CM_PER_POINT**2
    if len(text.split()) >= _WORDS_OF_A_PAGE:
        # A picture under a whole page of text is a background, or a scan that OCR has read.
        sizes = [size for size in sizes if math.prod(size) < 0.8 * sheet]
    return FileText(text, tuple(_by_size(sizes)))


def _pdf_object(holder: Any, operands: Any) -> Any:
    try:
        return holder["/Resources"]["/XObject"][operands[0]]
    except (LookupError, TypeError):
        return {}  # A viewer draws nothing for it.


def _scale(matrix: Any) -> float:
    a, b, c, d, *_ = matrix
    return math.sqrt(abs(a * d - b * c))


def _docx(content: bytes, encoding: str) -> FileText:
    from docx2python import docx2python

    if content.startswith(_OLE_SIGNATURE):
        raise UnreadableFile("it is locked with a password, or is an old .doc: save a plain .docx")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise UnreadableFile(f"it unpacks to more than {MOST_UNPACKED_BYTES // 10**6} MB")
    with docx2python(io.BytesIO(content), duplicate_merged_cells=False) as docx:
        unread = []
        for part in docx.docx_reader.content_files():
            for repeated in list(part.root_element.iter(_DOCX_FALLBACK)):
                repeated.clear()
            if pictures := _by_size(list(_docx_pictures(part.root_element))):
                # What a header holds is on every page, so it is a letterhead, however large.
                unread += [_IMAGE] if part.Type in ("header", "footer") else pictures
        kinds = [part.Type for part in docx.docx_reader.files]
        # Headers, the body, footers and notes, each as tables. Running text is a table of one cell.
        tables = [_DOCX_MARKS.sub("", "\n".join(map(_docx_row, table))) for table in docx.document]
    unread += [_DOCX_UNREAD[kind] for kind in kinds if kind in _DOCX_UNREAD]
    return _tidied(tables, unread)


def _docx_pictures(root: Any) -> Iterator[Size]:
    for extent in root.iter("{*}extent"):
        frame = extent.getparent()
        is_background = frame.get("behindDoc") == "1" and frame.find("{*}wrapNone") is not None
        if frame.find(".//{*}blip") is not None and not is_background:
            yield int(extent.get("cx")) * _CM_PER_EMU, int(extent.get("cy")) * _CM_PER_EMU
    # As Word wrote pictures before 2007.
    for image in root.iter("{*}imagedata"):
        yield _styled_size(image.getparent().attrib)


def _styled_size(attributes: Any) -> Size:
    """From an element's style or attributes. A side that neither gives is taken to be short, and no more."""

    def side(name: str) -> float:
        said = f"{attributes.get('style', '')};{name}:{attributes.get(name)}"
        if found := re.search(rf"(?<![\w-]){name}: *(\d+\.?\d*)(pt|in|px)? *(;|$)", said):
            return float(found[1]) * {"pt": _CM_PER_POINT, "in": 2.54}.get(found[2], _CM_PER_PIXEL)
        return _SHORTEST_SIDE

    return side("width"), side("height")


def _docx_row(cells: list[list[str]]) -> str:
    """A label stays on one line with its value, and columns of paragraphs follow one another."""
    texts = ["\n".join(paragraphs).strip() for paragraphs in cells]
    separator = "\n" if any("\n" in text for text in texts) else "\t"
    return separator.join(filter(None, texts))


def _html(content: bytes, encoding: str) -> FileText:
    from inscriptis import get_text
    from inscriptis.model.config import ParserConfig
    from inscriptis.model.tag import CustomHtmlTagHandlerMapping

    unread = []

    def note_image(_: Any, attributes: dict[str, str]) -> None:
        source = attributes.get("src", "")
        if _by_size([_styled_size(attributes)]):
            # Any other is only a link, which no reader of the file gets either.
            unread.extend(_by_bytes(len(source) * 3 // 4) if source.startswith("data:") else [_IMAGE])

    def note_embedded(*_: Any) -> None:
        unread.append(_EMBEDDED)

    # Pages use tables for layout. Drawn as a grid, the lines of two columns would be shuffled together.
    starts = {
        **dict.fromkeys(("table", "td", "th"), lambda *_: None),
        "tr": lambda state, _: state.canvas.flush_inline(),
        **dict.fromkeys(("img", "svg", "video"), note_image),
        **dict.fromkeys(("iframe", "object", "embed"), note_embedded),
    }
    ends = {
        "table": lambda state: state.canvas.flush_inline(),
        **dict.fromkeys(("td", "th"), lambda state: state.tags[-1].write_verbatim_text("\t")),
    }
    config = ParserConfig(custom_html_tag_handler_mapping=CustomHtmlTagHandlerMapping(starts, ends))
    text = get_text(_plain(content, encoding).text, config)
    return _tidied([re.sub(r" *\t\s?", lambda gap: gap[0].strip(" "), text)], unread)


def _mail(content: bytes, encoding: str) -> FileText:
    return _message(email.message_from_bytes(content, policy=email.policy.default), encoding)


def _message(message: EmailMessage, encoding: str) -> FileText:
    headers = [f"{name}: {message[name]}" for name in _MAIL_HEADERS if message[name]]
    body = _mail_part(message, encoding)
    if not body.text.strip() and body.unread:
        raise UnreadableFile(f"it has no text but its headers, and {body.unread[0]}")
    return _tidied(["\n".join(headers), body.text], body.unread)


def _mail_part(part: Any, encoding: str) -> FileText:
    """A part that cannot be read is noted, and the others are still read."""
    media_type = part.get_content_type()
    try:
        if media_type == _MAIL:
            return _message(part.get_content(), encoding)
        if part.is_multipart():
            found = [_mail_part(inner, encoding) for inner in part.iter_parts()]
            texts = [one.text for one in found if one.text]
            if media_type == "multipart/alternative":
                # The last is the sender's best: the first may only say to open the mail in a browser.
                texts = texts[-1:]
            return _tidied(texts, (what for one in found for what in one.unread))
        name = part.get_filename()
        content = part.get_payload(decode=True)
        if not content.strip() or media_type.endswith("-signature"):
            return FileText("")
        if media_type.startswith("image/"):
            return _tidied([], _by_bytes(len(content)))
        read = read_file(content, name, media_type, part.get_content_charset(encoding))
    except UnreadableFile as error:
        return FileText("", (f"a part that was not read, since {error}",))
    return FileText(f"Attachment: {name}\n{read.text}" if name else read.text, read.unread)
