"""A stream's two online models, and the running means that fill in missing values."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from service.settings import StreamSettings
from service.streams.log.entries import Model, Start
from shoal.points.batch import Batch, Integers
from shoal.points.settings import length_of
from shoal.points.table import Floats
from stream_algos import MAX_MAGNITUDE, DenStream, OnlineKMeans


class Labels(NamedTuple):
    cluster: Integers
    outlier_score: Floats
    kmeans: Integers


@dataclass
class Models:
    denstream: DenStream
    kmeans: OnlineKMeans
    # Rows: each feature's mean, and the sum and count behind it. Empty unless `missing` is "mean".
    means: Floats

    @classmethod
    def start(cls, settings: StreamSettings, start: Start) -> Self:
        half_life, metric, scale = length_of(settings.half_life), settings.metric, settings.scale
        features = start.layout.features if start.layout.named else None
        means = np.zeros((3, len(start.means)))
        means[0] = start.means
        return cls(
            DenStream(
                half_life=half_life,
                metric=metric,
                scale=scale,
                features=features,
                **settings.denstream_params(),
            ),
            OnlineKMeans(
                half_life=half_life,
                metric=metric,
                scale="none" if scale == "auto" and settings.denstream.epsilon else scale,
                features=features,
                **dict(settings.kmeans),
            ),
            means,
        )

    def named(self, model: Model) -> DenStream | OnlineKMeans:
        return self.kmeans if model == "kmeans" else self.denstream

    def learn(self, batch: Batch, by_time: bool, refresh: bool, labels: bool) -> Labels:
        """Without `labels`, only the outlier scores are meaningful."""
        features = self._learn_means(batch.features) if self.means.size else batch.features
        time = batch.time if by_time else None
        found = self.denstream.learn(features, batch.weight, time, refresh=refresh, labels=labels)
        return Labels(*found, self.kmeans.learn(features, batch.weight, time, labels=labels))

    def assign(self, features: Floats) -> Labels:
        features = self.filled(features)
        return Labels(*self.denstream.assign(features), self.kmeans.assign(features))

    def filled(self, features: Floats) -> Floats:
        """The features with today's mean for each missing value."""
        return (
            np.where(np.isnan(features), self.means[0], features) if self.means.size else features
        )

    def copy(self) -> "Models":
        return Models(
            DenStream.from_bytes(self.denstream.to_bytes()),
            OnlineKMeans.from_bytes(self.kmeans.to_bytes()),
            self.means.copy(),
        )

    def _learn_means(self, features: Floats) -> Floats:
        # cumsum adds in row order, so the means do not depend on how the points were batched.
        given = ~np.isnan(features)
        total = np.cumsum(np.vstack([self.means[1], np.where(given, features, 0)]), axis=0)[1:]
        count = self.means[2] + np.cumsum(given, axis=0)
        mean = np.where(count > 0, total / np.maximum(count, 1), self.means[0])
        mean = np.clip(mean, -MAX_MAGNITUDE, MAX_MAGNITUDE)  # rounding must not pass the limit
        self.means = np.stack([mean[-1], total[-1], count[-1]])
        return np.where(given, features, mean)
