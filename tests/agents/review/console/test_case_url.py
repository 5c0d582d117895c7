import pytest

from biasbreaker.review.console.case_url import CaseUrl


@pytest.mark.parametrize(
    ("case", "link"),
    [
        ("../admin?a=1&b#c é", "https://ats.example.org/a/..%2Fadmin%3Fa%3D1%26b%23c%20%C3%A9?tab=cv"),
        ("{case}", "https://ats.example.org/a/%7Bcase%7D?tab=cv"),
        ("..", None),
        (None, None),
    ],
)
def test_a_case_stays_text_in_its_link(case, link):
    assert CaseUrl("https://ats.example.org/a/{case}?tab=cv").of(case) == link


@pytest.mark.parametrize(
    "template", ["{case}", "javascript:{case}", "https://ats.example.org/", "https://ats.example.org{case}"]
)
def test_a_template_in_which_a_case_could_choose_the_site_is_refused(template):
    with pytest.raises(ValueError, match="after its host"):
        CaseUrl(template)
