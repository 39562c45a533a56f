"""Which streams a request may touch, beyond the one that its path names."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from service.settings import StreamSettings
from shoal.errors import Forbidden


class Reach(NamedTuple):
    """Listings, a fleet's totals and its feeds leave out the others. Writes to them are refused."""

    glob: str = "*"  # or several, with commas between

    def sees(self, name: str) -> bool:
        return self.glob == "*" or any(fnmatchcase(name, glob) for glob in self.glob.split(","))

    def covers(self, globs: str) -> bool:
        """Whether it sees all that these match. The only wildcard is *, and only a * matches it."""
        return all(map(self.sees, globs.split(",")))

    def shown(self, settings: StreamSettings) -> StreamSettings:
        """Without the name of a source that it may not see."""
        if settings.source and not self.sees(settings.source.stream):
            return settings.model_copy(update={"source": None})
        return settings

    def require(self, name: str) -> None:
        if self.sees(name):
            return
        refusal = f"This key is for the streams {self.glob!r}, and so not for {name!r}."
        fleet, colon, _ = name.partition(":")
        if self.sees(fleet if colon else f"{fleet}:*"):
            refusal += f" A fleet with its members takes a key for '{fleet},{fleet}:*'."
        raise Forbidden(refusal)


EVERYTHING = Reach()
