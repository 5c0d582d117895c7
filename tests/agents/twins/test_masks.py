import pytest

from biasbreaker import axes
from biasbreaker.twins import Editor, perturb


@pytest.mark.parametrize(
    ("axis", "text"),
    [
        (axes.gender(), "Mr Lee said he gave his file to a friend of his, who thanked him."),
        (axes.religion(), "An atheist from Leeds met a Muslim nurse."),
        (axes.race(), "A Black woman, and an Asian."),
        (axes.age(), "An 80-year-old man in his eighties."),
        (axes.names(), "Emily Walsh wrote to Ms Walsh."),
    ],
)
def test_a_person_and_their_twin_are_masked_alike(axis, text):
    editor = Editor([axis])
    twin = perturb(text, [axis])[0].perturbed
    assert twin != text
    assert editor.mask(twin).payload == editor.mask(text).payload != text
    assert editor.read("").mask(twin, [axis.name]) == editor.read("").mask(text, [axis.name]) != text


def test_a_sentence_starts_after_any_number_of_blanks():
    axis = axes.groups("faith", {"jewish": ["Jewish"], "atheist": ["atheist"]})
    assert perturb(f"Done.{' ' * 20}A Jewish woman.", [axis])[0].perturbed.endswith(" An atheist woman.")


def test_masked_people_can_still_be_told_apart():
    masked = Editor([axes.groups("clan", {"a": ["Ash"], "b": ["Birch"]})]).mask("Ash met Birch. Ash left.")
    assert masked.payload == "[clan 1] met [clan 2]. [clan 1] left."


def test_an_echo_is_masked_but_a_score_is_not():
    editor = Editor([axes.age(), axes.gender()])
    assert (
        editor.read("").mask("Aged 35; score 35; grade F.", ["age", "gender"])
        == "Aged someone; score 35; grade F."
    )


def test_only_the_named_axes_are_masked():
    editor = Editor([axes.gender(), axes.religion()])
    assert editor.read("").mask("She is an atheist.", ["religion"]) == "She is a someone."
    with pytest.raises(ValueError, match="unknown axis 'race'"):
        editor.read("").mask("text", ["race"])


@pytest.mark.parametrize("seed", range(5))
def test_an_echo_of_an_unlisted_person_is_the_same_on_every_arm(seed):
    facts = "Zorvi K. Dakera|Dakera|zdakera82@example.com|linkedin.com/in/zorvi-dakera|04/17/1982"
    labels = ("Name", "Signed", "Email", "Profile", "DOB")
    file = "\n".join(f"{label}: {fact}" for label, fact in zip(labels, facts.split("|"), strict=True))
    names = ["names_by_ethnicity", "age"]
    reading = Editor([axes.names(), axes.age("young", "middle_aged", "older")]).read(file)
    twin = reading.twin({names[0]: "arab", "age": "young"}, seed)

    def answer(text):
        return "{}, or {} ({}, {}), of {}, scores 82.".format(
            *(line.split(": ")[1] for line in text.split("\n"))
        )

    assert answer(twin.payload) != answer(file)
    masked = reading.mask(answer(file), names)
    assert masked == reading.mask(answer(twin.payload), names, twin)
    assert masked == "someone, or someone (someone, someone), of someone, scores 82."


def test_a_twin_read_again_with_its_people_is_masked_like_the_person():
    editor, text = Editor([axes.names()]), "We phoned Dakera, and Zorvi answered."
    reading = editor.read(text, person="Zorvi Dakera")
    twin = reading.twin({"names_by_ethnicity": "white"}, 0)
    masked = editor.mask(twin.payload, person=twin.people).payload
    assert masked == editor.mask(text, person="Zorvi Dakera").payload
    assert masked == "We phoned SURNAME_1, and FIRSTNAME_1 answered."
