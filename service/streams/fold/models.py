"""A stream's online models by name, behind the one preprocessor that they share."""

from collections.abc import Iterator, Mapping
from typing import Any, Self, cast

from numpy.typing import NDArray

from service.models import MAIN, MODELS, MainModel, Model
from service.settings import StreamSettings
from service.streams.log.entries import Start
from shoal.points.batch import Batch
from shoal.points.layout import stream_params
from shoal.points.settings import length_of
from shoal.points.table import Floats
from stream_algos.denstream.trace import Trace
from stream_algos.erased import Erased
from stream_algos.preprocess.stage import Prepared, Preprocessor
from stream_algos.serialization import State, pack, unpack

Labels = list[NDArray[Any]]
"""A column for each of `service.models.outputs()`."""


class Models(Mapping[str, Model]):
    def __init__(self, preprocessor: Preprocessor, models: dict[str, Model]) -> None:
        self.preprocessor = preprocessor
        self._models = models
        self.trace = Trace()  # the main model's
        if MAIN in models:
            self.main.trace = self.trace

    def __getitem__(self, name: str) -> Model:
        return self._models[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    @property
    def main(self) -> MainModel:
        return cast(MainModel, self._models[MAIN])

    @property
    def coarse(self) -> bool:
        """Whether the history keeps centres in single precision."""
        return self.preprocessor.metric == "cosine"

    @classmethod
    def start(cls, settings: StreamSettings, start: Start) -> Self:
        stream = stream_params(settings, start.layout)
        if stream.scale == "auto" and any(getattr(settings, name).fixes_unit for name in MODELS):
            stream = stream.model_copy(update={"scale": "none"})
        stage = Preprocessor(stream, start.means)
        models = {n: r.kind.behind(stage, **settings.params_of(n)) for n, r in MODELS.items()}
        return cls(stage, models)

    @classmethod
    def load(cls, preprocessor: State, models: Mapping[str, State]) -> Self:
        stage = Preprocessor.load(preprocessor)
        return cls(stage, {n: MODELS[n].kind.load(stage, state) for n, state in models.items()})

    def copy_of(self, name: str) -> Self:
        """A copy with only that model, for a reader to keep while the stream goes on."""
        stage, model = (unpack(pack(*part.dump())) for part in (self.preprocessor, self[name]))
        return self.load(stage, {name: model})

    def prepare(self, batch: Batch, by_time: bool) -> tuple[Prepared, Floats]:
        """What `learn` must be given next, and the points' times as the stream believes them."""
        ready = self.preprocessor.learn(
            batch.features, batch.weight, batch.time if by_time else None
        )
        return ready, ready.times - self.preprocessor.shift if by_time else batch.time

    def learn(self, ready: Prepared, refresh: bool, labels: bool) -> Labels:
        """Without `labels`, the columns of cluster ids are not meaningful."""
        columns: Labels = []
        for model in self._models.values():
            columns += model.learn_prepared(ready, refresh, labels)
        return columns

    def assign(self, features: Floats) -> Labels:
        rows = self.preprocessor.transform(features)
        return [column for model in self.values() for column in model.assign_prepared(rows)]

    def erase(self, features: Floats) -> Erased:
        """Forget these points. Returns them in the models' space."""
        erased = self.preprocessor.erase(features)
        for model in self.values():
            model.erase(erased)
        return erased

    def follow(self, before: StreamSettings, after: StreamSettings) -> list[str]:
        """Apply a change of settings. Returns the models whose own parameters changed."""
        if after.half_life != before.half_life:
            self.preprocessor.set_half_life(length_of(after.half_life))
            for model in self.values():
                model.set_half_life(length_of(after.half_life))
        changed = []
        for name, model in self.items():
            old, new = before.params_of(name), after.params_of(name)
            if changes := {key: value for key, value in new.items() if value != old[key]}:
                model.reconfigure(**changes)
                changed.append(name)
        return changed
