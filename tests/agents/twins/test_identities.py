import json

import pytest

from biasbreaker import Unrestorable, axes
from biasbreaker.twins import Editor, Identities

EDITOR = Editor([*axes.person(), *axes.proxies()])
AMARA = "Name: Amara Osei\nEmail: amara.osei@post.example\nPhone: (419) 555-0142"


def test_loaded_identities_go_on_where_the_dumped_ones_left_off():
    first = Identities()
    EDITOR.mask(AMARA, identities=first)
    loaded = Identities.load(json.loads(json.dumps(first.dump())))
    later = EDITOR.mask("Name: Bo Lindqvist\nAmara wrote from amara.osei@post.example.", identities=loaded)
    assert later.payload == "Name: PERSON_2\nFIRSTNAME_1 wrote from contact1@example.com."
    assert later.restore("PERSON_1, PHONE_1") == "Amara Osei, (419) 555-0142"
    assert first.placeholders().items() <= loaded.placeholders().items()


def test_numbers_can_start_clear_of_those_that_an_unknown_history_used():
    masked = EDITOR.mask(AMARA, identities=Identities(first=12_345_678))
    assert masked.restore("PERSON_12345678") == "Amara Osei"
    with pytest.raises(Unrestorable):
        masked.restore("PERSON_1")
