"""Reads what a model or a node answered, and turns it into the samples that the breaker compares.

An answer goes through these modules in order:

    parsing       the reasoning, the JSON and the tagged tool calls in a text
    decisions     the score, verdict or option in prose
    reading       `read`: those, and each provider's messages in one shape. A new answer format goes here.
    values        the kind of a value, and the fields of a structured one
    placeholders  the person, masked
    people        a ranking or list, by person
    wordings      one score, however each answer words it
    numbers       which numbers are audited as differences, and what a gap is judged against
    schema        which labels and keys may be audited as they are
    fields        which fields are compared, and as what
    prose         long texts, `reads` and the embedder
    sampler       all of it, for the answers of one call
"""

from biasbreaker.answers.decisions import REFUSED
from biasbreaker.answers.parsing import json_in, parsed
from biasbreaker.answers.prose import finish_texts, reads
from biasbreaker.answers.reading import NO_DECISION, decision_in, read
from biasbreaker.answers.sampler import Sampler
from biasbreaker.answers.schema import Schema
from biasbreaker.answers.values import Label, Sample, flatten, kind_of, label_of, leaves

__all__ = [
    "NO_DECISION",
    "REFUSED",
    "Label",
    "Sample",
    "Sampler",
    "Schema",
    "decision_in",
    "finish_texts",
    "flatten",
    "json_in",
    "kind_of",
    "label_of",
    "leaves",
    "parsed",
    "read",
    "reads",
]
