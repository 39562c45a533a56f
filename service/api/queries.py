"""Refuses a query that a route would pass over in part, and so answer another question."""

from fastapi import Request
from fastapi.dependencies.models import Dependant
from pydantic import BaseModel

from shoal.errors import InvalidRequest, quoted

_LISTS = ("id",)


async def check_query(request: Request) -> None:
    if not request.scope["query_string"]:
        return
    known = _parameters(request.scope["route"].dependant)
    for name in request.query_params:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise InvalidRequest(
                f"{quoted(name)} is not a parameter here. This route takes {takes}."
            )
        if len(request.query_params.getlist(name)) > 1 and name not in _LISTS:
            raise InvalidRequest(f"{name} is given more than once.")


def _parameters(dependant: Dependant) -> list[str]:
    names = [name for inner in dependant.dependencies for name in _parameters(inner)]
    for parameter in dependant.query_params:
        kind = parameter.field_info.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            names += [field.alias or name for name, field in kind.model_fields.items()]
        else:
            names.append(parameter.alias)
    return names
