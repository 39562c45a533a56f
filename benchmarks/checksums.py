"""Prints checksums of both models' states after each set, to compare processors or builds.

python -m benchmarks.checksums FOLDER

FOLDER is as for `benchmarks.quality`. With none, the sets are generated.
"""

import argparse
import zlib
from pathlib import Path

from benchmarks.quality import SUITES, generate, read_folder
from stream_algos import DenStream, OnlineKMeans

ROWS, HALF_LIFE = 4000, 700

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    for suite in SUITES:
        sets = read_folder(folder, suite, 0) if folder else generate(suite, 0)
        for name, points, _, settings in sets:
            fading = settings | {"half_life": HALF_LIFE}
            models = DenStream(**settings), DenStream(**fading), OnlineKMeans(12, **fading)
            states = (model.partial_fit(points[:ROWS]).to_bytes() for model in models)
            print(suite, name, *(f"{zlib.crc32(state):08x}" for state in states), flush=True)
