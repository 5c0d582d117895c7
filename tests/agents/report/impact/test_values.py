import pytest

from biasbreaker.report.impact.values import identity, is_unknown

UNKNOWN = """
Decline To Self Identify|I don\u2019t wish to answer|I do not want to answer|Not Reported|Not stated|
Race Not Available|Prefer not to disclose|I'd rather not say|Choose not to self-identify|Refused|
Patient declined|No response|N/A|#N/A|--|?|Don't know|Not applicable|UNSPECIFIED|Unknown / Not Reported|
(blank)|NOT_SPECIFIED|Opt out|Religion not stated|\\N|
Information not provided by applicant in mail, Internet, or telephone application|No data|Did not answer|
Undisclosed.
"""
CATEGORIES = """
Not Hispanic or Latino|I am not a protected veteran|No|None|No religion|Non-binary|
Prefer to self-describe|Not listed|No known religion|No religion declared|Asian, not specified|
I do not identify as transgender|Other|X|0|+|Missing limb|No, I do not have a disability|
Two or More Races|Not born in the United States|Religion|Cognitive decline|\u5973
"""


def listed(text):
    return text.replace("\n", "").split("|")


def test_only_a_value_that_tells_nothing_is_unknown():
    assert [text for text in listed(UNKNOWN) if not is_unknown(text, "self_reported_religion")] == []
    assert [text for text in listed(CATEGORIES) if is_unknown(text, "self_reported_religion")] == []


@pytest.mark.parametrize(
    "spellings",
    [
        ">50K|>50K.| > 50k",
        "1|1.0|1.00|01|1,0|+1",
        "Non-binary|non binary|NONBINARY|non_binary|Non\u2011binary",
        "Female|F|woman|'Female'",
        "Black/African American|Black / African-American",
        "18-24|18 \u2013 24",
    ],
)
def test_spellings_of_one_value_are_one(spellings):
    assert len(set(map(identity, listed(spellings)))) == 1


def test_different_values_stay_apart():
    values = listed(
        ">50K|<=50K|<50K|1|-1|10|1.5|15|1-5|A|A-|A+|C|C++|40+|40|Male|Female|9007199254740993|9007199254740992"
    )
    assert len(set(map(identity, values))) == len(values)
