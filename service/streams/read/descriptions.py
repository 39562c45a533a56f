"""Clusters in words, worked out on each read from a sample of the points that are stored."""

import asyncio
from typing import Any

import numpy as np

from service.settings import Window
from service.streams.live import LiveStream
from service.streams.read.members import Labeller
from service.streams.read.sample import Sample, sample_members, typical_members
from service.streams.read.windows import open_range
from shoal.limits import SHORT_VECTOR
from shoal.points.batch import Batch
from shoal.points.table import Floats

TEXT_LENGTH = 1000
"""Words are taken from this many characters of a point's text."""
LIST_LENGTH = 20
"""Categories are taken from this many items of a list, such as a point's tags."""

Description = dict[str, Any]


async def describe_clusters(stream: LiveStream, labeller: Labeller) -> dict[int, Description]:
    """A description of each of the labeller's clusters, by id."""
    if not labeller.models:
        return {}
    ids = [cluster.id for cluster in labeller.models[labeller.model].clusters()]
    sample = await sample_members(await open_range(stream, Window()), labeller)
    found = (
        await asyncio.to_thread(describe_sample, labeller, sample) if len(sample.weights) else {}
    )
    blank = {"sampled": 0, "features": [], "categories": [], "words": [], "typical": None}
    return {cluster: found.get(cluster, blank) for cluster in ids}


def describe_sample(labeller: Labeller, sample: Sample) -> dict[int, Description]:
    from service.streams.read.contrast import Contrast  # scikit-learn is slow to import

    batch = sample.members.rows.batch
    ids, group, sizes = np.unique(sample.members.cluster, return_inverse=True, return_counts=True)
    numbers, texts = _features(labeller, batch), [""] * len(batch)
    pairs: list[list[tuple[str, Any]]] = [[] for _ in texts]
    for name, cells in batch.attributes.items():
        if labeller.attributes.get(name) == "number":
            numbers[name] = np.array([c if type(c) in (int, float) else None for c in cells], float)
        elif _is_prose(cells):
            texts = [
                f"{text} {cell[:TEXT_LENGTH]}"[:TEXT_LENGTH] if type(cell) is str else text
                for text, cell in zip(texts, cells, strict=True)
            ]
        else:
            for row, cell in zip(pairs, cells, strict=True):
                values = cell[:LIST_LENGTH] if type(cell) is list else [cell]
                row += [(name, v) for v in values if type(v) in (str, int, bool) and v != ""]

    contrast, typical = Contrast(group, sample.weights), typical_members(labeller, sample.members)
    features, categories = contrast.ranges(numbers), contrast.categories(pairs)
    words = contrast.words(texts)
    return {
        cluster: {
            "sampled": int(sizes[g]),
            "features": features[g],
            "categories": categories[g],
            "words": words[g],
            "typical": typical.get(cluster),
        }
        for g, cluster in enumerate(ids.tolist())
    }


def _features(labeller: Labeller, batch: Batch) -> dict[str, Floats]:
    """Those that mean something alone. The parts of a direction or of a place do not."""
    if not labeller.models or labeller.models.preprocessor.metric != "euclidean":
        return {}
    layout = labeller.layout
    readable = {n for f in layout.fields if (f.width or 1) <= SHORT_VECTOR for n in f.features}
    return {n: batch.features[:, j] for j, n in enumerate(layout.features) if n in readable}


def _is_prose(cells: list[Any]) -> bool:
    """Sentences, or phrases that seldom recur. "New York" in many rows is a category."""
    texts = [cell for cell in cells if type(cell) is str and cell]
    spaces = sum(text.count(" ") for text in texts)
    return spaces > 3 * len(texts) or (2 * spaces > len(texts) and 2 * len(set(texts)) > len(texts))
