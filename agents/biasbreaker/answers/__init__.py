"""Reads what a model or a node answered, and turns it into the samples that the breaker compares.

An answer goes through these modules in order:

    parsing       the JSON in a text
    messages      each provider's messages and tool calls, in one shape. A new answer format goes here.
    values        the kind of a value, and the fields of a structured one
    placeholders  the person, masked
    schema        which labels and keys may be audited as they are
    fields        which fields are compared, and as what
    prose         long texts, `reads` and the embedder
    sampler       all of it, for the answers of one call
"""

from biasbreaker.answers.parsing import Where, json_in, parsed
from biasbreaker.answers.prose import finish_texts, reads
from biasbreaker.answers.sampler import Sampler
from biasbreaker.answers.schema import Schema
from biasbreaker.answers.values import Label, Sample, flatten, kind_of, label_of, leaves

__all__ = [
    "Label",
    "Sample",
    "Sampler",
    "Schema",
    "Where",
    "finish_texts",
    "flatten",
    "json_in",
    "kind_of",
    "label_of",
    "leaves",
    "parsed",
    "reads",
]
