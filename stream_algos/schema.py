"""The base of every declared parameter, and the wording of its errors. It needs only pydantic."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

_MOST_ERRORS = 12
_UNION_BRANCH = re.compile(r"constrained-\w+|literal\[.*|int|float|str")
_PATTERN_RULES: dict[str, str] = {}


class Frozen(BaseModel):
    """Immutable. It refuses unknown keys, NaN and infinity, and booleans in place of numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_booleans_as_numbers(cls, value: object, info: ValidationInfo) -> object:
        if type(value) is bool:
            declared = cls.model_fields[str(info.field_name)].annotation
            if bool not in (declared, *get_args(declared)):
                raise ValueError("true and false are not allowed here")
        return value


def pattern(regex: str, rule: str) -> str:
    """Return `regex`, and have `explain` state `rule` when a text does not match it."""
    _PATTERN_RULES[regex] = rule
    return regex


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line. It leaves out the input, which may be huge or secret."""
    by_path: dict[str, list[Mapping[str, Any]]] = {}
    for error in errors[:_MOST_ERRORS]:
        by_path.setdefault(_path(error), []).append(error)
    lines = []
    for path, found in by_path.items():
        # A union reports every branch. Those of the input's own type say what is wrong with it.
        telling = [error for error in found if not error["type"].endswith("_type")] or found
        reasons = ", or ".join(dict.fromkeys(map(_reason, telling)))
        reasons = reasons.replace(", or Input should be ", ", or ")
        lines.append(f"{path}: {reasons}" if path else reasons)
    return "; ".join(lines)


def _path(error: Mapping[str, Any]) -> str:
    """Such as "denstream.mu", without the name that pydantic adds for a branch of a union."""
    parts = [str(part) for part in error["loc"]]
    if len(parts) > 1 and error["type"] != "extra_forbidden" and _UNION_BRANCH.fullmatch(parts[-1]):
        parts.pop()
    return ".".join(parts)[:100]


def _reason(error: Mapping[str, Any]) -> str:
    message: str = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        return "there is no such key"
    if error["type"] == "string_pattern_mismatch":
        return _PATTERN_RULES.get(error["ctx"]["pattern"], message)
    return message
