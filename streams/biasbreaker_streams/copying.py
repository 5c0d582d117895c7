"""Quick ways to build the values that the core makes on every event."""

from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

__all__ = ["replace", "unchecked"]

M = TypeVar("M", bound=BaseModel)

if TYPE_CHECKING:
    from dataclasses import replace
else:

    def replace(original, /, **changes):
        """For dataclasses that are not frozen and have no slots or `__post_init__`. mypy checks the names."""
        copy = object.__new__(type(original))
        copy.__dict__ = original.__dict__ | changes
        return copy


def unchecked(model: type[M], fields: dict[str, Any]) -> M:
    """A frozen model from right values for all of its fields, in their order. `model_construct` is slower."""
    built = object.__new__(model)
    put = object.__setattr__
    put(built, "__dict__", fields)
    put(built, "__pydantic_fields_set__", _names(model))
    put(built, "__pydantic_extra__", None)
    put(built, "__pydantic_private__", None)
    return built


@cache
def _names(model: type[BaseModel]) -> set[str]:
    return set(model.model_fields)
