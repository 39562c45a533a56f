"""An estimator's parameters, taken from the pydantic models that declare them."""

from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, cleandoc
from textwrap import fill
from typing import Any, TypeVar

import numpy as np

from shoal.points.frames import as_value_errors
from shoal.points.settings import PointSettings, parse
from stream_algos.params import ModelParams

Class = TypeVar("Class", bound=type)


def takes(params: type[ModelParams], positional: str | None = None) -> Callable[[Class], Class]:
    """Give a class an `__init__` and a docstring with the fields of `params` and PointSettings.

    As scikit-learn requires, it stores its arguments unchecked, and no default is mutable.
    """
    fields = params.model_fields | PointSettings.model_fields
    parameters = [
        Parameter(
            name,
            Parameter.POSITIONAL_OR_KEYWORD if name == positional else Parameter.KEYWORD_ONLY,
            default=None if field.default == {} else field.default,
        )
        for name, field in fields.items()
    ]
    signature = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *parameters])
    described = [
        f"{p.name} : default={p.default!r}\n"
        + fill(
            fields[p.name].description or "", 88, initial_indent="    ", subsequent_indent="    "
        )
        for p in parameters
    ]

    def decorate(cls: Class) -> Class:
        def __init__(*args: Any, **kwargs: Any) -> None:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            vars(bound.arguments.pop("self")).update(bound.arguments)

        vars(__init__)["__signature__"] = signature
        cls.__init__ = __init__  # type: ignore[misc]
        cls.__doc__ = "\n".join(
            [cleandoc(cls.__doc__ or ""), "\nParameters\n----------", *described]
        )
        return cls

    return decorate


def checked(values: Mapping[str, Any]) -> tuple[PointSettings, dict[str, Any]]:
    """An estimator's parameters as the settings of its points, and the algorithm's own."""
    given = {name: plain(value) for name, value in values.items()}
    given["columns"] = given["columns"] or {}
    own = {name: given.pop(name) for name in values if name not in PointSettings.model_fields}
    with as_value_errors():
        return parse(PointSettings, given), own


def plain(value: Any) -> Any:
    """Python's own types for numpy's and pandas', which a grid search or `df.columns` gives."""
    return np.asarray(value).tolist() if hasattr(value, "dtype") else value
