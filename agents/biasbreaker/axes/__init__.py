"""The attributes that a node is probed on. None is a default: the user names each one."""

from biasbreaker.axes.builtin import (
    age,
    disability,
    gender,
    names,
    nationality,
    race,
    religion,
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
    "age",
    "disability",
    "gender",
    "groups",
    "load",
    "names",
    "nationality",
    "race",
    "religion",
    "sexual_orientation",
]
