"""Which names a new stream may have. Those that start with FLEET: are kept for its members."""

from service.settings import StreamSettings
from service.stores.base import Listing, Store
from shoal import limits
from shoal.errors import Conflict, InvalidRequest


class NameTaken(Conflict):
    code = "stream_exists"

    def __init__(self, name: str, why: str = "") -> None:
        super().__init__(
            f"There is already a stream {name!r}{why}. Delete it, or use another name."
        )


async def fleet_named(store: Store, name: str) -> Listing | None:
    """From the listing, so a damaged definition does not stop it."""
    found = await store.streams(name, limit=1)
    return found[0] if found and found[0].name == name and found[0].by else None


async def fleet_of(store: Store, name: str) -> Listing | None:
    """The fleet that a stream of this name is a member of."""
    for colon in (i for i, character in enumerate(name) if character == ":"):
        if fleet := await fleet_named(store, name[:colon]):
            return fleet
    return None


async def require_no_members(store: Store, fleet: str) -> None:
    """A new fleet must not take in streams that are there already, and later delete them."""
    for other in await store.streams(f"{fleet}:", limit=1):
        if await store.find(fleet):
            raise NameTaken(fleet)
        raise NameTaken(other.name, f", which the fleet {fleet!r} would take for a member")


async def require_no_fleet(store: Store, name: str, what: str) -> None:
    if fleet := await fleet_of(store, name):
        raise Conflict(
            f"Names that start with '{fleet.name}:' are for the members of that fleet, and are "
            f"deleted with it. Give {what} another name."
        )


async def check_name(store: Store, name: str, settings: StreamSettings) -> None:
    if not settings.by:
        return
    if len(name) > limits.FLEET_NAME_LENGTH:
        raise InvalidRequest(
            f"The name of a stream with `by` has up to {limits.FLEET_NAME_LENGTH} characters, "
            "which leaves room for its members' values."
        )
    await require_no_fleet(store, name, "a stream with `by`")
    await require_no_members(store, name)
