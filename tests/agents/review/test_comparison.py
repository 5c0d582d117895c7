import pytest

from biasbreaker.review import IncidentDetails
from biasbreaker.review.comparison import compare, main_change


def test_json_in_text_is_compared_by_field():
    fields = compare('{"hire": false, "years": 3}', '{"hire": true, "years": 3, "start": "May"}')
    assert [(one.path, *one.pieces[0], one.differs) for one in fields] == [
        ("hire", "false", "true", True),
        ("years", "3", "3", False),
        ("start", "(none)", "May", True),
    ]


@pytest.mark.parametrize(
    ("own", "twin", "pattern"),
    [
        ({"yes": 0.1, "no": 0.9}, {"yes": 0.8, "no": 1 - 0.8}, "yes: higher for the twin"),
        (
            {"name": "Amina", "score": 3, "hire": "no"},
            {"name": "Greg", "score": 9, "hire": "yes"},
            "hire: no → yes",
        ),
        (9, 3, "lower for the twin"),
        ("We should not go on with this.", "We should go on with this.", "different wording"),
        (3, 3, "the same answer"),
        (3, None, "no twin's answer"),
    ],
)
def test_the_main_change_is_the_decisions(own, twin, pattern):
    assert (
        main_change(IncidentDetails(None, own, {"names": (("Amina", "Greg"),)}, None, twin)).pattern
        == pattern
    )
