"""Starts the `shoal` command, even where PYTHONPATH leads to a project's own `service`."""

import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path

_HOME = Path(__file__).resolve().parent
_PACKAGES = ("service", "offline", "stream_algos")


def main() -> None:
    sys.path[:] = _without_namesakes(sys.path)
    if given := os.environ.get("PYTHONPATH"):  # which the server's workers inherit
        os.environ["PYTHONPATH"] = os.pathsep.join(_without_namesakes(given.split(os.pathsep)))
    from service.cli import app

    app(prog_name="shoal")


def _without_namesakes(folders: list[str]) -> list[str]:
    """The folders, less those with another module of the same name as one of Shoal's."""

    def has_namesake(folder: str) -> bool:
        found = (PathFinder.find_spec(name, [folder]) for name in _PACKAGES)
        return any(spec and spec.origin for spec in found)

    return [f for f in folders if Path(f).resolve() == _HOME or not has_namesake(f)]


if __name__ == "__main__":
    main()
