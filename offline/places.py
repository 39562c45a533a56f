"""Finds latitude and longitude among columns, by their usual names."""

import re
from collections.abc import Sequence

_AXES = (
    r"latitud(?:ine|e)?|breitengrad|geobreite|breedtegraad|широта|纬度|緯度|위도|lat",
    r"longitud(?:ine|e)?|l(?:ä|ae)ngengrad|geol(?:ä|ae)nge|lengtegraad|долгота|经度|經度|経度|경도"
    r"|long|lon|lng",
)
# A vehicle's lateral and longitudinal motion, or how good a fix is.
_NO_PLACE = re.compile(
    r"(?<![a-z])(?:acc|accel\w*|g|jerk|vel|velocity|speed|force|slip|err|error|std|sd|sigma|delta|"
    r"diff|offset)(?![a-z])"
)
_UNIT = re.compile(r"(?<=.)[(\[°].*|[_ ](?:n|e|north|east)$")


def find_coordinates(names: Sequence[str]) -> list[int] | None:
    """The positions of a latitude and its longitude, whose names are otherwise alike.

    Plain `lat` and `lon` come before a pair such as `pickup_lat` and `pickup_lon`, and of those
    the first is taken. Failing that, they are the only two that end so, as `y_lat` and `x_lon` do.
    """
    keys = [_UNIT.sub("", name.casefold()) for name in names]
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold() for name in names)
    keys = ["" if _NO_PLACE.search(name) else key for key, name in zip(keys, spaced, strict=True)]
    latitudes, longitudes = (_by_rest(keys, axis) for axis in _AXES)
    for rest in sorted(latitudes, key=bool):
        if rest in longitudes:
            return [latitudes[rest], longitudes[rest]]
    last_words = [re.split(r"[_\s]", key)[-1] for key in keys]
    found = [[i for i, word in enumerate(last_words) if re.fullmatch(a, word)] for a in _AXES]
    return found[0] + found[1] if len(found[0]) == len(found[1]) == 1 else None


def _by_rest(keys: list[str], axis: str) -> dict[str, int]:
    """The names that have this axis in them, by what else they have."""
    found: dict[str, int] = {}
    for i, key in enumerate(keys):
        for word in re.finditer(axis, key):
            found.setdefault(re.sub(r"[\W_]", "", key[: word.start()] + key[word.end() :]), i)
    return found
