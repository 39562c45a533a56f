"""Keys with roles: making, listing and revoking them."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field

from service.api.context import KeyArg, ServicesArg, reply
from service.keys import Role
from service.stores.base import Store
from service.streams.names import fleet_named
from service.streams.reach import Reach
from shoal import limits
from shoal.errors import Conflict
from stream_algos.schema import Frozen, pattern

router = APIRouter(prefix="/v1/keys", tags=["keys"])

_GLOB = "[A-Za-z0-9_.:@*-]{1,130}"
_GLOBS = pattern(
    rf"^{_GLOB}(,{_GLOB}){{0,15}}$",
    "write a stream's name with * for any characters, or up to 16 of those with commas between",
)


class NewKey(Frozen):
    name: str = Field(min_length=1, max_length=limits.NAME_LENGTH, description="What it is for.")
    role: Role
    streams: str = Field(
        "*",
        pattern=_GLOBS,
        description="Such as `eu-*` or `a,b`. An existing fleet's name brings its members.",
    )


class ListedKey(BaseModel):
    id: str
    name: str
    role: Role
    streams: str
    created: float
    created_by: str | None = Field(description="A key's id, or null for the server's own key.")


class CreatedKey(ListedKey):
    key: str = Field(description="Shown only this once.")


class KeyList(BaseModel):
    keys: list[ListedKey]


@router.post("", response_model=CreatedKey, status_code=201)
async def create_key(new: NewKey, services: ServicesArg, key: KeyArg) -> Response:
    """Make a key with a role, for some of the caller's own streams."""
    if services.key is None:
        raise Conflict(
            "This server lets any local program in without a key, so a key would limit nobody. "
            "Start it with SHOAL_API_KEY set."
        )
    streams = await _with_members(services.store, new.streams, key.reach)
    created = await services.keys.create(key, new.name, new.role, streams)
    return reply(created, 201, {"Cache-Control": "no-store"})


async def _with_members(store: Store, streams: str, reach: Reach) -> str:
    """Adds NAME:* for each fleet that is named, unless the globs say which of its members."""
    for name in streams.split(","):
        is_open = f",{name}:" not in f",{streams}" and not Reach(streams).sees(f"{name}:*")
        if is_open and reach.covers(f"{name},{name}:*") and await fleet_named(store, name):
            streams += f",{name}:*"
    return streams


@router.get("", response_model=KeyList)
async def list_keys(services: ServicesArg, key: KeyArg) -> Response:
    """The keys whose streams are among the caller's, without their secrets."""
    return reply({"keys": await services.keys.listed(key)})


@router.delete("/{id}", status_code=204)
async def revoke_key(
    key_id: Annotated[str, Path(alias="id", max_length=128)], services: ServicesArg, key: KeyArg
) -> None:
    """Revoke a key. By the time of the answer, every replica refuses it."""
    await services.keys.revoke(key, key_id)
