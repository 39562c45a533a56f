"""All that is done to open a model that format 1 stored. It works on the stored values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_algos.preprocess.clock import start_clock
from stream_algos.preprocess.scaling import SAMPLE_ROWS
from stream_algos.serialization import State
from stream_algos.validation import Floats

# Format 1's records are rows of 8-byte words. These are the places of the words that are needed.
_COUNT, _SEEN, _NEXT_ID, _CLOCK, _RATE = 0, 2, 3, 4, 5
_CELL_WORDS, _CELL_ID, _CLUSTER, _WEIGHT, _STAMP, _CREATED = 11, 0, 1, 2, 4, 5
_SCORE_QUANTILES, _SCORE_SPACING = [8, 9], 10


def upgrade(state: State) -> State:
    """A model's state in today's format, with that of its preprocessor."""
    meta, arrays = dict(state[0]), dict(state[1])
    words = arrays["state"].view("<i8").copy()

    # The model counted the points and kept the clock for its scaler.
    meta["seen"] = int(words[_SEEN])
    arrays["clock"] = start_clock(words.view("<f8")[_CLOCK], meta["seen"])  # it believed every time
    if "totals" in arrays:
        arrays["totals"] = np.append(arrays["totals"], words.view("<f8")[_CLOCK])
        arrays |= _sampling_scaler(
            arrays["moments"], arrays["first"], arrays["totals"][0], meta["seen"]
        )
    meta["stream"] = {**meta["stream"], "missing": "error"}
    if meta["stream"]["scale"] == "auto" and dict(meta["params"]).get("epsilon"):
        meta["stream"]["scale"] = "none"

    if meta["model"] == "OnlineKMeans":  # a centre's id was its place
        cells = arrays["cells"].view("<i8").reshape(-1, _CELL_WORDS).copy()
        cells[:, _CELL_ID], words[_NEXT_ID] = np.arange(len(cells)), words[_COUNT]
        arrays |= {"state": words.view(np.uint8), "cells": cells.ravel().view(np.uint8)}
        meta["unsampled"] = 0
    elif (arrays["gain"] != 1).any():  # a cluster's radius was unscaled
        arrays["radii"] = _scaled_radii(arrays)
    if "ids" in arrays:  # it remembered neither the noise nor any cluster that had gone
        meta["noise"] = 0.0, 0.0
        arrays |= {f"places.{name}": arrays[name] for name in ("ids", "means", "weights", "radii")}

    # Scores came from the table itself. A DenStream that has no baseline makes one as it loads.
    # The word that they had in each cell now holds the mean time of its points.
    times = arrays["cells"].view("<f8").reshape(-1, _CELL_WORDS).copy()
    times[:, _SCORE_SPACING] = (times[:, _CREATED] + times[:, _STAMP]) / 2
    arrays["cells"] = times.ravel().view(np.uint8)
    arrays["state"] = np.delete(arrays["state"].view("<i8"), _SCORE_QUANTILES).view(np.uint8)
    return meta, arrays


def _scaled_radii(arrays: dict[str, NDArray[Any]]) -> NDArray[np.float64]:
    """Each cluster's radius, pooled again from its micro-clusters."""
    state, cells = arrays["state"].view("<f8"), arrays["cells"].view("<f8").reshape(-1, _CELL_WORDS)
    halvings = np.minimum((state[_CLOCK] - cells[:, _STAMP]) * state[_RATE], 300)
    weights, radii = cells[:, _WEIGHT] * np.exp2(-halvings), np.zeros(len(arrays["ids"]))
    for i, (cluster, mean) in enumerate(zip(arrays["ids"], arrays["means"], strict=True)):
        own = cells.view("<i8")[:, _CLUSTER] == cluster
        squares = arrays["variances"][own] + (arrays["centers"][own] - mean) ** 2
        if weights[own].any():
            radii[i] = np.sqrt(np.average(squares @ arrays["gain"] ** 2, weights=weights[own]))
    return radii


def _sampling_scaler(moments: Floats, first: Floats, weight: float, seen: int) -> dict[str, Floats]:
    """The scaler had one bound about its mean, and no sample beyond its first rows."""
    mean, spread, bound = moments[0], np.sqrt(np.abs(moments[1])), moments[4]
    sample = np.full((SAMPLE_ROWS, len(mean) + 1), weight / max(seen, 1))
    sample[0::2, :-1], sample[1::2, :-1] = mean - spread, mean + spread
    sample[: len(first)] = first
    moments = np.vstack([moments[:4], mean - bound, mean + bound, moments[5:]])
    return {"moments": moments, "scaling_sample": sample}
