"""The base of declared parameters, and the wording of their errors."""

from typing import Annotated, Literal

import pytest
from pydantic import Field, ValidationError

from stream_algos.schema import Frozen, explain, pattern

CODE = pattern("^[A-Z]{3}$", "a code has three capitals")


class Inner(Frozen):
    size: Annotated[int, Field(gt=0, strict=True)] | Annotated[str, Field(pattern=CODE)] = 1


class Outer(Frozen):
    k: Annotated[int, Field(ge=1)] | Literal["auto"] = "auto"
    rate: float = 1.0
    switch: bool | None = None
    inner: Inner = Inner()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"k": 0}, "k: Input should be greater than or equal to 1, or 'auto'"),
        ({"rate": True}, "rate: true and false are not allowed here"),
        ({"rate": float("inf")}, "rate: Input should be a finite number"),
        ({"inner": {"size": 0}}, "inner.size: Input should be greater than 0"),
        ({"inner": {"size": "secret"}}, "inner.size: a code has three capitals"),
        ({"inner": {"size": []}}, "inner.size: Input should be a valid integer, or a valid string"),
        ({"inner": {"str": 1}, "x": 1}, "inner.str: there is no such key; x: there is no such key"),
    ],
)
def test_an_error_names_the_key_and_the_rule(values, words):
    with pytest.raises(ValidationError) as caught:
        Outer(**values)
    assert explain(caught.value.errors()) == words


def test_a_boolean_is_taken_where_one_is_declared():
    assert Outer(switch=True).switch is True
