"""Read the cues to who a person is in a payload, and swap or mask them.

A payload goes through these steps, and imports run the other way:

1. `walk` lists its strings and numbers as passages, by their `places`, and `text` reads each once.
2. `people` decides whom the input is about, and where their name stands.
3. Each axis finds its mentions in that `Document`. `axis` is the interface; `cues` has the built-in ones.
   `cues.reader` finds what can only be removed: disclosures, addresses, schools.
4. `coverage` says whether those are all there is of the person, with the help of `cues.second_reader`.
5. `reading` asks the axes for new text, and `edits` writes it into a copy of the payload. For a mask,
   `masking` writes placeholders instead, and `masks` restores them in an answer.

`editor` is the way in to both.
"""

from biasbreaker.twins.axis import REMOVED, STATED, Draw
from biasbreaker.twins.document import Document
from biasbreaker.twins.editor import Editor, Twin, mask, perturb
from biasbreaker.twins.formats import Part, register_format
from biasbreaker.twins.masks.identities import Identities
from biasbreaker.twins.masks.masked import Masked, Removal
from biasbreaker.twins.masks.restoring import Restorer, Unrestorable
from biasbreaker.twins.people.finder import Finder, NamedEntities
from biasbreaker.twins.people.person import UNLISTED, People, Person, as_people
from biasbreaker.twins.reading import Reading, Variant
from biasbreaker.twins.text.passage import Passage

__all__ = [
    "REMOVED",
    "STATED",
    "UNLISTED",
    "Document",
    "Draw",
    "Editor",
    "Finder",
    "Identities",
    "Masked",
    "NamedEntities",
    "Part",
    "Passage",
    "People",
    "Person",
    "Reading",
    "Removal",
    "Restorer",
    "Twin",
    "Unrestorable",
    "Variant",
    "as_people",
    "mask",
    "perturb",
    "register_format",
]
