"""The micro-clusters as users see them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_algos.cluster_features import CFTable, size, squared_radii, weights_now
from stream_algos.denstream.macro import potential
from stream_algos.params import DenStreamParams
from stream_algos.preprocess.sphere import length_to_user, to_user, variances_to_user
from stream_algos.preprocess.stage import Preprocessor
from stream_algos.validation import Floats, Ints


class MicroClusters(NamedTuple):
    """One row per micro-cluster, by ascending id. Centres and radii are as for a `Cluster`."""

    id: Ints
    potential: NDArray[np.bool_]
    cluster: Ints
    center: Floats
    radius: Floats
    weight: Floats
    cf1: Floats
    cf2: Floats
    created: Floats


def by_id(table: CFTable) -> Ints:
    """The cells' places, by ascending id."""
    return np.argsort(table.cells["id"][: size(table)])


def micro_clusters_of(
    table: CFTable, params: DenStreamParams, preprocessor: Preprocessor
) -> MicroClusters:
    """The cells as of now, in the user's units."""
    order, metric = by_id(table), preprocessor.metric
    cells, means, variances = table.cells[order], table.centers[order], table.variances[order]
    if not table.state["seen"][0]:
        means = variances = np.empty((0, 3 if metric == "haversine" else preprocessor.width))
    centers, weights = to_user(means, metric), weights_now(table)[order]
    return MicroClusters(
        id=cells["id"].copy(),
        potential=np.isin(order, potential(table, params)),
        cluster=cells["cluster"].copy(),
        center=centers,
        radius=length_to_user(np.sqrt(squared_radii(table)[order]), metric),
        weight=weights,
        cf1=weights[:, None] * centers,
        cf2=weights[:, None] * (centers**2 + variances_to_user(means, variances, metric)),
        created=cells["created"] - preprocessor.shift,
    )
