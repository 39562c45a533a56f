"""The `shoal` command, with a third online model that is registered and nothing more."""

import numpy as np

from service.models import MODELS, Output, Registration
from stream_algos import Cluster
from stream_algos.params import ModelParams


class SidesParams(ModelParams):
    live = ("border",)

    border: float = 0.0


class Sides:
    """Cluster 1 has the points whose first feature is beyond a border, and cluster 0 the rest."""

    ready, stale, nbytes = True, 0, 0

    def __init__(self, border, sums):
        self.border, self.sums = border, sums  # by cluster: the count, then each feature's sum

    @classmethod
    def behind(cls, preprocessor, border):
        return cls(border, np.zeros((2, 1)))

    @classmethod
    def load(cls, preprocessor, state):
        return cls(state[0]["border"], state[1]["sums"].copy())

    def dump(self):
        return {"border": self.border}, {"sums": self.sums}

    def learn_prepared(self, batch, refresh, labels):
        (sides,) = self.assign_prepared(batch.rows)
        rows = np.c_[np.ones(len(sides)), batch.rows]
        self.sums = self.sums + np.eye(2)[sides].T @ rows
        return (sides,)

    def assign_prepared(self, rows):
        return ((rows[:, 0] > self.border).astype(int),)

    def clusters(self):
        return [Cluster(i, s[1:] / s[0], s[0], 0.0) for i, s in enumerate(self.sums) if s[0]]

    def known_ids(self):
        return {0, 1}

    def reconfigure(self, border):
        self.border = border

    def erase(self, erased):
        self.sums[(self.sums[:, 0] == 1) & erased.among(self.sums[:, 1:])] = 0

    def refresh(self):
        pass

    def take_events(self):
        return []

    def set_half_life(self, value):
        pass


if __name__ == "__main__":
    MODELS["sides"] = Registration("Sides", Sides, SidesParams, (Output("side", "0 or 1.", -1),))

    from service.cli import app

    app()
