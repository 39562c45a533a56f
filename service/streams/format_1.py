"""All that is done to open a stream that storage format 1 wrote. It works on the stored values."""

import hashlib
from typing import Any

import msgspec
import numpy as np

from stream_algos import format_1
from stream_algos.denstream.scoring import FINDING
from stream_algos.preprocess.filling import Filler
from stream_algos.serialization import nested, unpack

DEFAULTS = {"metric": "euclidean", "missing": "error"}
"""What a setting meant when it was left out. The stored settings themselves spell out each one."""


def layout_digest(layout: object) -> str:
    """The digest that the store holds for a layout. Format 1 computed it anew at each append."""
    return hashlib.blake2b(msgspec.json.encode(layout), digest_size=8).hexdigest()


def upgrade_snapshot(meta: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Rewrite an unpacked snapshot as today's format."""
    facts = meta["facts"]
    facts["digest"] = layout_digest(facts["layout"]) if facts["layout"] else ""
    for event in facts["events"]:
        event |= {"name": None, "related_names": [None] * len(event["related"]), "center": ""}

    # Outliers had scores and no reasons, and there were no incidents and no history.
    recent = arrays["recent_scores"]
    seq = np.append(arrays["outlier_seq"], np.arange(facts["seen"] - len(recent), facts["seen"]))
    outliers, order = np.zeros(len(seq), FINDING), np.argsort(seq)
    outliers["seq"], outliers["score"] = (
        seq[order],
        np.append(arrays["outlier_score"], recent)[order],
    )
    history = {"asked_seen": facts["seen"], "asked_time": facts["clock"]}
    arrays["outliers"] = outliers.view(np.uint8)
    arrays["records"] = np.frombuffer(msgspec.msgpack.encode(({}, history)), np.uint8)
    if "denstream" not in arrays:  # there is no point yet, or no numeric feature
        return

    # Each model had a scaler of its own, and the means were apart. DenStream's scaler is kept,
    # since it is the one that the API showed, and k-means takes its gain.
    models = {n: format_1.upgrade(unpack(arrays.pop(n).tobytes())) for n in ("denstream", "kmeans")}
    arrays |= {f"models.{name}": nested(state) for name, state in models.items()}
    stage_meta, stage_arrays = models["denstream"]
    if (means := arrays.pop("means")).size:
        # Only the running mean was kept, so every donor starts as that.
        filler = Filler("mean", means[0])
        filler.recent[:] = means[0]
        stage_meta["stream"]["missing"] = "mean"
        stage_arrays |= filler.dump(stage_meta["seen"])
    arrays["preprocessor"] = nested((stage_meta, stage_arrays))
