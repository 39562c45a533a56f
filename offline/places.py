"""Finds latitude and longitude among columns, by their usual names."""

from collections.abc import Sequence

_NAMES = (("lat", "latitude"), ("lon", "lng", "long", "longitude"))


def find_coordinates(names: Sequence[str]) -> list[int] | None:
    """The positions of latitude and longitude: by whole names, then as in "pickup_lat"."""
    keys = ["_".join(name.casefold().split()) for name in names]
    for words in (keys, [key.rpartition("_")[2] for key in keys]):
        latitudes, longitudes = ([j for j, w in enumerate(words) if w in usual] for usual in _NAMES)
        if len(latitudes) == len(longitudes) == 1:
            return latitudes + longitudes
    return None
