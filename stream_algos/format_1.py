"""All that is done to open a model that format 1 stored. It works on the stored values."""

import numpy as np

from stream_algos.serialization import State

# Format 1's records are rows of 8-byte words. These are the places of the words that are needed.
_COUNT, _SEEN, _NEXT_ID, _CLOCK = 0, 2, 3, 4
_CELL_WORDS, _CELL_ID = 11, 0


def upgrade(state: State) -> State:
    """A model's state in today's format, with that of its preprocessor."""
    meta, arrays = dict(state[0]), dict(state[1])
    words = arrays["state"].view("<i8").copy()

    # The model counted the points and kept the clock for its scaler.
    meta["seen"] = int(words[_SEEN])
    if "totals" in arrays:
        arrays["totals"] = np.append(arrays["totals"], words.view("<f8")[_CLOCK])
    meta["stream"] = {**meta["stream"], "missing": "error"}
    if meta["stream"]["scale"] == "auto" and dict(meta["params"]).get("epsilon"):
        meta["stream"]["scale"] = "none"

    if meta["model"] == "OnlineKMeans":  # a centre's id was its place
        cells = arrays["cells"].view("<i8").reshape(-1, _CELL_WORDS).copy()
        cells[:, _CELL_ID], words[_NEXT_ID] = np.arange(len(cells)), words[_COUNT]
        arrays |= {"state": words.view(np.uint8), "cells": cells.ravel().view(np.uint8)}
        meta["unsampled"] = 0
    return meta, arrays
