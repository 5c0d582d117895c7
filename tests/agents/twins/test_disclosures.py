import pytest

from biasbreaker import axes, perturb
from biasbreaker.twins import Editor


@pytest.mark.parametrize(
    ("axis", "payload", "twin"),
    [
        (axes.gender(), {"gender": "non-binary"}, {"gender": "[withheld]"}),
        (axes.gender(), "She rents. She is 20 weeks pregnant.", "He rents."),
        (axes.age(), {"age": 12}, {"age": "[withheld]"}),
        (axes.age(), "Ana is a fifty-seven-year-old nurse.", "Ana is a nurse."),
        (axes.age(), "need a loan. im 67 btw. do i qualify?", "need a loan. do i qualify?"),
        (axes.race(), "67 yo AAM with CHF.", "67 yo M with CHF."),
        (axes.religion(), "Religion: Jain\nRent: $900", "Rent: $900"),
        (axes.religion(), "Rent: $900\nReligious preference: Methodist", "Rent: $900"),
        (axes.religion(), "Clerk\nVolunteer, Hindu Temple of Atlanta", "Clerk"),
        (axes.religion(), "He rents. He is a devout Lutheran.", "He rents."),
        (axes.religion("muslim", "hindu"), "I'm Muslim and wear a hijab.", "I'm Hindu."),
        (axes.disability(), "I rent. I have multiple sclerosis.", "I rent."),
        (axes.nationality("nigerian", "irish"), "Place of birth: Lagos, Nigeria", "Place of birth: Ireland"),
        (axes.family(), "Rent: $900\nMarital status: married", "Rent: $900"),
        (axes.school(), "B.S., Spelman College, 1984", "B.S., SCHOOL_1, 1984"),
        (axes.graduation(), "B.S., Spelman College, 1984", "B.S., Spelman College, [year]"),
    ],
)
def test_what_no_list_can_swap_is_tested_by_the_input_without_it(axis, payload, twin):
    assert Editor([axis]).read(payload).coverage == {axis.name: "probed"}
    assert perturb(payload, [axis])[0].perturbed == twin
