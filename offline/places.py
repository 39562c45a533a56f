"""Finds latitude and longitude among columns, by their usual names."""

import re
from collections.abc import Sequence

_AXES = (
    r"latitud(?:ine|e)?|breitengrad|geobreite|lat",
    r"longitud(?:ine|e)?|l(?:ä|ae)ngengrad|geol(?:ä|ae)nge|long|lon|lng",
)
_UNIT = re.compile(r"(?<=.)[(\[°].*|[_ ](?:n|e|north|east)$")


def find_coordinates(names: Sequence[str]) -> list[int] | None:
    """The positions of a latitude and its longitude, whose names are otherwise alike.

    Plain `lat` and `lon` come before a pair such as `pickup_lat` and `pickup_lon`, and of those
    the first is taken.
    """
    keys = [_UNIT.sub("", name.casefold()) for name in names]
    latitudes, longitudes = (_by_rest(keys, axis) for axis in _AXES)
    for rest in sorted(latitudes, key=bool):
        if rest in longitudes:
            return [latitudes[rest], longitudes[rest]]
    return None


def _by_rest(keys: list[str], axis: str) -> dict[str, int]:
    """The names that have this axis in them, by what else they have."""
    found: dict[str, int] = {}
    for i, key in enumerate(keys):
        for word in re.finditer(axis, key):
            found.setdefault(re.sub(r"[\W_]", "", key[: word.start()] + key[word.end() :]), i)
    return found
