"""Clusters of places as GeoJSON (RFC 7946): a point and an outline for each."""

import math
from typing import Any

import numpy as np

from shoal.points.table import Floats
from stream_algos import MicroClusters
from stream_algos.preprocess.sphere import EARTH_RADIUS

MEDIA_TYPE = "application/geo+json"
REACH = 1.5
"""An outline encloses this many radii around each micro-cluster, and at least a metre."""

_ANGLES = np.linspace(0, 2 * math.pi, 16, endpoint=False)


def collection(answer: dict[str, Any], micro: MicroClusters | None) -> dict[str, Any]:
    """From the answer of `GET /clusters`. Without micro-clusters, each outline is a circle."""
    features = []
    for cluster in answer["clusters"]:
        centers, radii = np.array([cluster["center"]]), np.array([cluster["radius"]])
        if micro is not None and (own := micro.cluster == cluster["id"]).any():
            centers, radii = micro.center[own], micro.radius[own]
        latitude, longitude = map(float, cluster["center"])
        point = {"type": "Point", "coordinates": [longitude, latitude]}
        about = {key: value for key, value in cluster.items() if key != "center"}
        features += [
            {"type": "Feature", "geometry": geometry, "properties": about | {"kind": kind}}
            for kind, geometry in (
                ("center", point),
                ("outline", _outline(centers, radii, longitude)),
            )
        ]
    rest = {key: value for key, value in answer.items() if key not in ("clusters", "features")}
    return {"type": "FeatureCollection", "features": features, **rest}


def _outline(centers: Floats, radii: Floats, middle: float) -> dict[str, Any]:
    """The convex hull of discs, counterclockwise, and cut where it crosses the antimeridian."""
    from scipy.spatial import ConvexHull  # slow to import

    latitude, longitude = centers[:, :1], (centers[:, 1:] - middle + 180) % 360 - 180
    reach = np.degrees(np.maximum(REACH * radii, 1.0) / EARTH_RADIUS)[:, None]
    x = longitude + reach * np.cos(_ANGLES) / np.cos(np.radians(latitude))
    y = latitude + reach * np.sin(_ANGLES)
    corners = np.column_stack([x.clip(-180, 180).ravel(), y.clip(-90, 90).ravel()])
    hull = corners[ConvexHull(corners).vertices] + [middle, 0]
    pieces = [_clipped(_clipped(hull + np.array([shift, 0]), 1), -1) for shift in (0, -360, 360)]
    polygons = [[[*ring.tolist(), ring[0].tolist()]] for ring in pieces if len(ring) > 2]
    if len(polygons) == 1:
        return {"type": "Polygon", "coordinates": polygons[0]}
    return {"type": "MultiPolygon", "coordinates": polygons}


def _clipped(ring: Floats, side: int) -> Floats:
    """The part of a convex ring where side * longitude <= 180 (Sutherland and Hodgman)."""
    kept = []
    for a, b in zip(ring, np.roll(ring, -1, axis=0), strict=True):
        over_a, over_b = side * a[0] - 180, side * b[0] - 180
        if over_a <= 0:
            kept.append(a)
        if over_a * over_b < 0:
            kept.append([side * 180, a[1] + (b[1] - a[1]) * over_a / (over_a - over_b)])
    return np.array(kept, float).reshape(-1, 2)
