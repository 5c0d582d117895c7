"""Small PDF, DOCX and e-mail files, built in memory."""

import io
import zipfile
from email.message import EmailMessage

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
COMPATIBILITY = "http://schemas.openxmlformats.org/markup-compatibility/2006"


def _dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def pdf(*lines, image=False, password=None, pages=1):
    writer = PdfWriter()
    font = _dictionary(
        Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica")
    )
    for _ in range(pages):
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = _dictionary(Font=_dictionary(F=font))
        drawing = "BT /F 12 Tf 14 TL 72 720 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
        if image:
            drawing += "\nBI /W 1 /H 1 /BPC 8 /CS /G ID x\nEI\n"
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


def docx(body, header="", footer="", image=False):
    names = f'xmlns:w="{WORD}" xmlns:r="{OFFICE}" xmlns:mc="{COMPATIBILITY}"'
    targets = {"header": "header1.xml", "footer": "footer1.xml", "hyperlink": "https://example.com/cv"}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        if image:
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
