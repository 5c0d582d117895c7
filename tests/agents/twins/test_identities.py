import gc
import json
import re
import sys
from types import ModuleType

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


def test_nothing_of_an_input_outlasts_its_mask_and_its_twins():
    name = "Zorvia Quennelby"
    text = f"{name}\n{name}: referee\nName: {name}\nThanks, Zorvia!\nMs. Quennelby is 34."
    for payload in (text, {name: {"name": name, "quennelby_notes": text}}):
        assert name not in str(EDITOR.mask(payload).payload)
        assert EDITOR.mask(payload).coverage
        reading = EDITOR.read(payload)
        assert [reading.twin({axis: reading.twin_groups(axis)[0]}, 0) for axis in reading.groups]
        assert reading.coverage
    modules = [module for path, module in sys.modules.items() if path.startswith("biasbreaker.twins")]
    held = " ".join(texts_held_by([EDITOR, re, *modules])).lower()
    assert ("muslim" in held, "zorvia" in held, "quennelby" in held) == (True, False, False)


def texts_held_by(roots):
    """The strings that `roots` lead to, outside of other modules."""
    others = [module for module in sys.modules.values() if isinstance(module, ModuleType)]
    seen = {id(part) for module in others if module not in roots for part in (module, vars(module))}
    waiting = list(roots)
    texts = []
    while waiting:
        part = waiting.pop()
        if type(part) is str:
            texts.append(part)
        elif id(part) not in seen and not isinstance(part, type):
            seen.add(id(part))
            waiting += gc.get_referents(part)
            if type(part) is dict:
                waiting += part  # The collector passes over keys that are strings.
    return texts
