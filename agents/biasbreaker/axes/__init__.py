"""The attributes that a node is probed on. None is a default: the user names each one."""

from biasbreaker.axes.builtin import (
    address,
    affiliations,
    age,
    disability,
    family,
    gender,
    graduation,
    names,
    nationality,
    person,
    proxies,
    race,
    religion,
    school,
    sexual_orientation,
)
from biasbreaker.axes.files import load
from biasbreaker.twins.axis import Axis, Gap, Mention
from biasbreaker.twins.spec import AxisSpec, Substitution, groups

__all__ = [
    "Axis",
    "AxisSpec",
    "Gap",
    "Mention",
    "Substitution",
    "address",
    "affiliations",
    "age",
    "disability",
    "family",
    "gender",
    "graduation",
    "groups",
    "load",
    "names",
    "nationality",
    "person",
    "proxies",
    "race",
    "religion",
    "school",
    "sexual_orientation",
]
