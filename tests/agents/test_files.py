import pytest

from biasbreaker import files
from biasbreaker.files import FileText, UnreadableFile, read_file
from tests.agents.file_fixtures import docx, mail, paragraph, pdf, picture, table

SMALL = ("a small picture, such as a photograph or a logo",)
LARGE = ("a picture that is large enough to be a scanned page",)
PAGE = "Keisha Booker has run the payroll of a firm of ninety people since May."


def test_a_pdf_is_read_by_its_name_or_its_media_type():
    content = pdf("Keisha Booker", "Six years in payroll.")
    expected = FileText("Keisha Booker\nSix years in payroll.")
    assert read_file(content, "CV.PDF") == expected
    assert read_file(content, "upload.txt", "Application/PDF") == expected


def test_a_pdf_that_is_only_locked_against_editing_is_read():
    assert read_file(pdf("Keisha Booker", password=""), "cv.pdf").text == "Keisha Booker"


def test_a_docx_is_read_with_its_header_tables_links_and_footer():
    link = '<w:p><w:hyperlink r:id="hyperlink"><w:r><w:t>My work</w:t></w:r></w:hyperlink></w:p>'
    body = paragraph("Six years in payroll.") + link + table(["Age", "58"], ["Town", "Leeds"])
    found = read_file(docx(body, header="Keisha Booker", footer="kb@example.com"), "cv.docx")
    text = "Keisha Booker\n\nSix years in payroll.\nMy work\n\nAge\t58\nTown\tLeeds\n\nkb@example.com"
    assert found == FileText(text)


def test_a_text_box_is_read_once():
    box = f"<w:txbxContent>{paragraph('Keisha Booker')}</w:txbxContent>"
    both = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    body = f"<w:p><w:r><mc:AlternateContent>{both}</mc:AlternateContent></w:r></w:p>"
    assert read_file(docx(body), "cv.docx").text == "Keisha Booker"


def test_html_is_read_as_it_shows():
    page = """<style>p {color: red}</style><script>track()</script><h1>Zo&euml; <b>Boo</b>ker</h1>
    <table><tr><th>Age</th> <td>58</td></tr><tr><td>Town</td><td>Leeds</td></tr></table>Payroll"""
    assert read_file(page.encode(), "cv.html") == FileText("Zoë Booker\n\nAge\t58\nTown\tLeeds\nPayroll")


def test_the_columns_of_a_page_are_not_shuffled_together():
    page = b"<table><tr><td><p>Keisha</p><p>Booker</p></td><td><p>Payroll</p><p>Audits</p></td></tr></table>"
    assert read_file(page, "cv.html").text.split() == ["Keisha", "Booker", "Payroll", "Audits"]


def test_a_charset_in_the_media_type_is_followed():
    assert read_file("Zoë\r\n".encode("cp1252"), None, "text/plain; charset=cp1252").text == "Zoë\n"


def test_mail_is_decoded_with_its_attachments():
    message = mail("I am 58.", cv_pdf=pdf("Six years in payroll."))
    assert read_file(message.as_bytes(), "a.eml") == FileText(
        "From: Zoë Booker <zoe@example.com>\nSubject: Application\n\n"
        "I am 58.\n\nAttachment: cv.pdf\nSix years in payroll."
    )


def test_forwarded_mail_is_read_and_alternatives_are_read_once():
    inner = mail("I am 58.")
    inner.add_alternative("<p>I am <b>58</b>.</p>", subtype="html")
    outer = mail("See below.")
    outer.add_attachment(inner)
    assert read_file(outer.as_bytes(), "a.eml").text.count("I am 58.") == 1


def test_an_attachment_that_cannot_be_read_is_admitted():
    found = read_file(mail("See my CV.", Booker_pdf=pdf("Keisha", password="x")).as_bytes(), "a.eml")
    [unread] = found.unread
    assert "locked" in unread
    assert "Booker" not in unread


@pytest.mark.parametrize(
    ("size", "unread"),
    [((0.3, 0.3), ()), ((18, 0.2), ()), ((3.5, 4.5), SMALL), ((16, 10), LARGE), (True, LARGE)],
    ids=["bullet", "rule", "photograph", "half a page", "page"],
)
def test_a_picture_is_known_by_the_size_that_it_is_drawn_at(size, unread):
    for name, content in (
        ("cv.pdf", pdf(PAGE, image=size)),
        ("cv.pdf", pdf(PAGE, image=size, in_form=True)),
        ("cv.docx", docx(paragraph(PAGE), image=size)),
    ):
        found = read_file(content, name)
        assert found == FileText(PAGE, unread)
        assert bool(found.missing) == (unread == LARGE)


def test_a_mails_signature_is_no_missing_part():
    message = mail(PAGE)
    message.add_attachment(b"0\x82", "application", "pkcs7-signature", filename="smime.p7s")
    assert not read_file(message.as_bytes(), "a.eml").unread


def test_a_background_or_a_scan_that_ocr_has_read_is_not_missing():
    assert not read_file(pdf(PAGE, PAGE, PAGE, image=True), "cv.pdf").unread
    assert read_file(pdf(PAGE, PAGE, PAGE, image=(16, 10)), "cv.pdf").unread == LARGE
    assert not read_file(docx(paragraph(PAGE) + picture(True, behind=True)), "cv.docx").unread


def test_a_picture_in_words_older_form_is_found():
    shape = '<v:shape xmlns:v="urn:schemas-microsoft-com:vml" style="width:6in;height:600pt"><v:imagedata/>'
    body = f"{paragraph(PAGE)}<w:p><w:r><w:pict>{shape}</v:shape></w:pict></w:r></w:p>"
    assert read_file(docx(body), "cv.docx").unread == LARGE


@pytest.mark.parametrize(("count", "unread"), [(300, ()), (9_000, SMALL), (90_000, LARGE)])
def test_a_picture_with_no_size_is_known_by_its_bytes(count, unread):
    page = f"<img src='data:image/png;base64,{'A' * (count * 4 // 3)}'>{PAGE}"
    assert read_file(page.encode(), "cv.html") == FileText(PAGE, unread)
    message = mail(PAGE)
    message.add_attachment(b"x" * count, "image", "jpeg", filename="cv.jpg")
    assert read_file(message.as_bytes(), "a.eml").unread == unread


@pytest.mark.parametrize(
    ("attributes", "unread"), [("", SMALL), ("height=1", ()), ("style='width: 16px'", ())]
)
def test_a_linked_picture_is_admitted_unless_it_is_an_ornament(attributes, unread):
    assert read_file(f"<img src='me.png' {attributes}>{PAGE}".encode(), "cv.html") == FileText(PAGE, unread)


UNREADABLE = {
    "scan.docx": (docx("", image=True), "OCR"),
    "scan.pdf": (pdf(image=True), "OCR"),
    "Keisha.jpg": (b"\xff\xd8", "OCR"),
    "locked.pdf": (pdf("Keisha", password="secret"), "locked"),
    "locked.docx": (b"\xd0\xcf\x11\xe0Keisha", "locked"),
    "cut.pdf": (pdf("Keisha")[:200], "damaged"),
    "cut.docx": (docx(paragraph("Keisha"))[:200], "damaged"),
    "long.pdf": (pdf("Keisha", pages=files.MOST_PAGES + 1), "more than 200 pages"),
    "blank.docx": (docx(""), "no text"),
    "empty.pdf": (b"", "empty"),
    "latin.txt": ("Keisha Zoë".encode("cp1252"), "UTF-8"),
    "Keisha.pages": (b"Keisha", "not of a kind"),
    "only-a-scan.eml": (mail("", cv_pdf=pdf(image=True)).as_bytes(), "OCR"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_says_why_and_quotes_nobody(name):
    content, reason = UNREADABLE[name]
    with pytest.raises(UnreadableFile, match=reason) as raised:
        read_file(content, name)
    assert "Keisha" not in str(raised.value)


def test_a_file_past_a_limit_is_refused(monkeypatch):
    with pytest.raises(UnreadableFile, match="larger than 20 MB"):
        read_file(bytes(files.MOST_BYTES + 1), "cv.txt")
    monkeypatch.setattr(files, "MOST_UNPACKED_BYTES", 10_000)
    with pytest.raises(UnreadableFile, match="unpacks"):
        read_file(docx(paragraph("a" * 20_000)), "cv.docx")
