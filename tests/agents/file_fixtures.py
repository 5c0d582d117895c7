"""Small PDF, DOCX and e-mail files, built in memory."""

import io
import zipfile
from email.message import EmailMessage

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject, StreamObject

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
DRAWING = "http://schemas.openxmlformats.org/drawingml/2006"
COMPATIBILITY = "http://schemas.openxmlformats.org/markup-compatibility/2006"


def _dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def _points(size):
    """A picture's size is in centimetres, and True stands for a whole page."""
    return [side * 72 / 2.54 for side in ((21, 27) if size is True else size)]


def _stream(data, **entries):
    stream = StreamObject()
    stream.update(_dictionary(**entries))
    stream.set_data(data)
    return stream


def pdf(*lines, image=None, in_form=False, password=None, pages=1):
    writer = PdfWriter()
    font = _dictionary(
        Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica")
    )
    for _ in range(pages):
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = _dictionary(Font=_dictionary(F=font))
        drawing = "BT /F 12 Tf 14 TL 72 720 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
        if in_form:
            inner = _dictionary(XObject=_dictionary(I=_stream(b"x", Subtype=NameObject("/Image"))))
            doubled = "{} 0 0 {} 0 0 cm /I Do".format(*(2 * side for side in _points(image)))
            form = _stream(doubled.encode(), Subtype=NameObject("/Form"), Resources=inner)
            page["/Resources"].update(_dictionary(XObject=_dictionary(X=form)))
            drawing += "\n0.5 0 0 0.5 0 0 cm /X Do"
        elif image:
            drawing += "\n{} 0 0 {} 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x\nEI\n".format(*_points(image))
        stream = ContentStream(None, writer)
        stream.set_data(drawing.encode())
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    content = io.BytesIO()
    writer.write(content)
    return content.getvalue()


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def picture(size, behind=False):
    width, height = (round(side * 12_700) for side in _points(size))
    extent = f'<wp:extent cx="{width}" cy="{height}"/>{"<wp:wrapNone/>" * behind}<a:blip r:embed="image"/>'
    names = f'xmlns:wp="{DRAWING}/wordprocessingDrawing" xmlns:a="{DRAWING}/main"'
    frame = f'<wp:anchor {names} behindDoc="{behind:d}">{extent}</wp:anchor>'
    return f"<w:p><w:r><w:drawing>{frame}</w:drawing></w:r></w:p>"


def table(*rows):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


def _relationships(targets):
    items = "".join(
        f'<Relationship Id="{kind}" Type="{OFFICE}/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{namespace}">{items}</Relationships>'


def docx(body, header="", footer="", image=None):
    names = f'xmlns:w="{WORD}" xmlns:r="{OFFICE}" xmlns:mc="{COMPATIBILITY}"'
    targets = {"header": "header1.xml", "footer": "footer1.xml", "hyperlink": "https://example.com/cv"}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        if image:
            body += picture(image)
            targets["image"] = "media/image1.png"
            archive.writestr("word/media/image1.png", b"\x89PNG")
        archive.writestr("_rels/.rels", _relationships({"officeDocument": "word/document.xml"}))
        archive.writestr("word/_rels/document.xml.rels", _relationships(targets))
        archive.writestr("word/document.xml", f"<w:document {names}><w:body>{body}</w:body></w:document>")
        archive.writestr("word/header1.xml", f"<w:hdr {names}>{paragraph(header)}</w:hdr>")
        archive.writestr("word/footer1.xml", f"<w:ftr {names}>{paragraph(footer)}</w:ftr>")
    return content.getvalue()


def mail(body, **attachments):
    """An attachment's keyword is its file's name, with `_` for the dot."""
    message = EmailMessage()
    message["From"] = "Zoë Booker <zoe@example.com>"
    message["Subject"] = "Application"
    message.set_content(body, cte="base64")
    for name, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=name.replace("_", "."))
    return message
