"""The established past that outlier scores are measured against.

At fixed points of the stream the micro-clusters are condensed into a copy. The last but two is the
baseline, so what has just begun is not in it. No refresh plays a part, so reads change no score.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from stream_algos.cluster_features import NEVER, CFTable, Records, size, subset, weights_now
from stream_algos.denstream.condense import condense
from stream_algos.denstream.scoring import (
    COSINE,
    EUCLIDEAN,
    FLOOR2,
    NO_FINDINGS,
    STATE,
    UNIT2,
    Past,
    score_and_learn,
    score_only,
)
from stream_algos.erased import Erased
from stream_algos.kernels.codes import encode_all, new_codes
from stream_algos.kernels.heads import new_heads, set_heads
from stream_algos.kernels.search import new_scratch
from stream_algos.params import Metric
from stream_algos.preprocess.sphere import embed
from stream_algos.serialization import require, restore
from stream_algos.validation import ABSENT, Floats, Ints

COPIES = 3
GROWTH = math.sqrt(2)
"""A copy is made when the stream has grown by this factor,"""
PER_HALF_LIFE = 4
"""and this many times in a half-life,"""
SHORTEST = 16
"""but with at least this many points between two, once there have been that many."""
MOST_CENTERS, MOST_VALUES = 4096, 2**22
"""In one copy, with all that has been accepted into it. The second bounds a wide one's bytes."""
SAMPLE = 1024
MIN_SPREAD = 0.01
MIN_OFFSET = 3.0
"""In units. A point that is off by less is no outlier, however close the others come."""


class Copy(NamedTuple):
    seen: int
    time: float
    centers: Floats  # (k, d)
    floors: Floats  # added to each unit^2; on a sphere there is one


class Baseline:
    """Scores points of d embedded features. It is given each row before the micro-clusters are."""

    def __init__(self, d: int, metric: Metric) -> None:
        self._copies: list[Copy] = []  # oldest first
        self._half_life: float | None = None
        self._timed = False
        state, features = np.zeros(1, STATE), np.zeros((3, d if metric == "euclidean" else 1))
        state["metric"] = get_args(Metric).index(metric)
        nothing, heads, codes = np.zeros((0, d)), new_heads(0, d), new_codes(0, d)
        self._past = Past(
            state, nothing, heads, np.ones(d), codes, features, np.zeros(SAMPLE), nothing
        )
        self._use(nothing)

    @property
    def width(self) -> int:
        """The number of embedded features."""
        return len(self._past.gain)

    @property
    def nbytes(self) -> int:
        """Roughly the memory held."""
        return sum(array.nbytes for array in (*self._past, *(c.centers for c in self._copies)))

    def configure(self, half_life: float | None, timed: bool, warm_up: int, epsilon: float) -> None:
        """Follow the model's settings. `epsilon` is 0 unless the user gave it."""
        self._half_life, self._timed = half_life, timed
        self._past.state["warm_up"], self._past.state["epsilon2"] = warm_up, epsilon**2
        self._plan()

    def learn(
        self,
        table: CFTable,
        rows: Floats,
        times: Floats,
        start: int,
        scores: Floats,
        findings: Records,
    ) -> int:
        """Score rows from `start`, where `table` stands. Returns the first row not scored."""
        end = score_and_learn(self._past, rows, times, start, scores, findings)
        if end > start:
            return end
        state, clock = self._past.state, float(table.state["clock"][0])
        time = max(clock, float(times[start])) if len(times) else clock
        copy = self._copy(table, int(state["seen"][0]), time)
        self._copies = [*self._copies[1 - COPIES :], copy]
        if copy.seen <= SHORTEST:
            self._copies, self._past.features[UNIT2] = [copy], 0
        self._establish()
        self._calibrate()
        self._plan()
        return score_and_learn(self._past, rows, times, start, scores, findings)

    def score(self, rows: Floats) -> Floats:
        """Score each row as if it came next, changing nothing."""
        scores = np.empty(len(rows))
        score_only(self._past, rows, scores, new_scratch(self._past))
        return scores

    def accept(self, table: CFTable, cells: Ints) -> None:
        """Add these micro-clusters to the past now."""
        if len(cells) and self._copies:
            part = subset(table._replace(state=table.state.copy()), cells, len(cells))
            added = self._copy(part, 0, 0).centers
            for i, copy in enumerate(self._copies):
                centers = np.unique(np.vstack([copy.centers, added]), axis=0)
                if len(centers) <= MOST_CENTERS and centers.size <= MOST_VALUES:
                    self._copies[i] = copy._replace(centers=centers)
            self._use(self._copies[0].centers)

    def erase(self, erased: Erased) -> None:
        """Drop the centres that are one of these points."""
        self._copies = [
            c._replace(centers=c.centers[~erased.among(c.centers)]) for c in self._copies
        ]
        if self._copies:
            self._use(self._copies[0].centers)

    def resume(self, table: CFTable) -> None:
        """Take micro-clusters without a baseline as the past; calibrate on draws from them."""
        seen, weights, state = int(table.state["seen"][0]), weights_now(table), self._past.state
        copy = self._copy(table, seen, float(table.state["clock"][0]))
        self._copies = [copy] * COPIES
        self._establish()
        if len(weights):
            random = np.random.default_rng(0)
            cells = random.choice(len(weights), SAMPLE, p=weights / weights.sum())
            rows = random.normal(table.centers[cells], np.sqrt(table.variances[cells]))
            state["seen"], state["established"], state["latest"] = 0, 0, SAMPLE
            score_and_learn(
                self._past, self._placed(rows), ABSENT, 0, np.empty(SAMPLE), NO_FINDINGS
            )
            self._calibrate()
        self._copies[0] = copy._replace(seen=seen // 2)  # so that units change as slowly as usual
        state["seen"] = seen
        self._establish()
        self._plan()

    def dump(self) -> dict[str, NDArray[Any]]:
        """The arrays that `load` takes."""
        past = self._past
        arrays: dict[str, NDArray[Any]] = {
            "past.state": past.state.view(np.uint8),
            "past.gain": past.gain,
            "past.features": past.features,
            "past.sample": past.sample[: past.state["sampled"][0]],
        }
        for i, copy in enumerate(self._copies):
            arrays |= {f"past.{i}.{k}": np.atleast_1d(v) for k, v in copy._asdict().items()}
        return arrays

    def load(self, arrays: Mapping[str, NDArray[Any]], seen: int) -> None:
        """Check and take over a stored state."""
        past, metric = self._past, self._past.state["metric"][0]
        for name in ("state", "gain", "features"):
            restore(arrays[f"past.{name}"], getattr(past, name), "baseline")
        state = past.state[0]
        restore(arrays["past.sample"], past.sample[: max(state["sampled"], 0)], "baseline")
        require((state["metric"], state["seen"]) == (metric, seen), "baseline")
        require((past.gain > 0).all(), "baseline")
        require(0 <= state["established"] <= seen and 0 <= state["sampled"] < 2**62, "baseline")
        require(state["spread"] >= 0 and (past.features[[UNIT2, FLOOR2]] >= 0).all(), "baseline")
        for i in range(sum(f"past.{i}.seen" in arrays for i in range(COPIES))):
            count, time, centers, floors = (arrays[f"past.{i}.{k}"] for k in Copy._fields)
            shape = min(len(centers), MOST_CENTERS), len(past.gain)
            copy = Copy(int(count[0]), float(time[0]), np.empty(shape), past.features[0].copy())
            restore(centers, copy.centers, "baseline")
            restore(floors, copy.floors, "baseline")
            require(0 <= copy.seen <= seen and (copy.floors > 0).all(), "baseline")
            require(math.isfinite(copy.time), "baseline")
            self._copies.append(copy)
        if self._copies:
            require((past.features[FLOOR2] == self._copies[0].floors).all(), "baseline")
            self._use(self._copies[0].centers)
        self._plan()

    def _copy(self, table: CFTable, seen: int, time: float) -> Copy:
        d = len(table.gain)
        centers, floors = condense(table) if size(table) else (np.zeros((0, d)), np.ones(d))
        if self._past.state["metric"][0] != EUCLIDEAN:
            floors = floors.sum(keepdims=True)
        return Copy(seen, time, self._placed(centers), floors)

    def _placed(self, means: Floats) -> Floats:
        """Under cosine, only the direction of a mean counts."""
        return embed(means, "cosine") if self._past.state["metric"][0] == COSINE else means

    def _establish(self) -> None:
        past, oldest = self._past, self._copies[0]
        past.state["established"] = oldest.seen
        past.features[FLOOR2] = oldest.floors
        if past.state["metric"][0] == EUCLIDEAN:
            # By units alone, a drifting feature would have no say in which centre is nearest.
            units, floors = np.sqrt(past.features[UNIT2] + oldest.floors), np.sqrt(oldest.floors)
            past.gain[:] = 1 / np.sqrt(units * floors)
        self._use(oldest.centers)

    def _use(self, centers: Floats) -> None:
        heads, codes = new_heads(*centers.shape), new_codes(*centers.shape)
        set_heads(heads, centers, self._past.gain)
        encode_all(codes, centers, self._past.gain)
        past = self._past._replace(centers=centers, heads=heads, codes=codes)
        self._past = past._replace(scratch=new_scratch(past))

    def _calibrate(self) -> None:
        """From the later half of what was sampled. The fewer those are, the wider the spread."""
        state = self._past.state
        sampled = int(state["sampled"][0])
        if count := min((sampled + 1) // 2, SAMPLE):
            values = self._past.sample.take(np.arange(-count, 0) + sampled % SAMPLE)
            values.sort()
            median, upper = values[(count - 1) // 2], values[count * 19 // 20]
            state["median"] = median
            spread = max(upper - median, MIN_SPREAD) * (1 + 4 / math.sqrt(count))
            state["spread"] = max(spread, ((MIN_OFFSET**2 / self.width) ** 0.25 - median) / 2)

    def _plan(self) -> None:
        seen, time = self._copies[-1][:2] if self._copies else (0, 0.0)
        least, most, due = min(max(seen, 1), SHORTEST), seen * (GROWTH - 1), NEVER
        if self._half_life and self._timed:
            due = time + self._half_life / PER_HALF_LIFE
        elif self._half_life:
            most = min(most, self._half_life / PER_HALF_LIFE)
        state = self._past.state
        state["earliest"], state["latest"] = seen + least, seen + max(least, int(most))
        state["due"] = due
