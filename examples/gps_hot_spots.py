"""Where are taxis being hailed right now? Hot spots from GPS fixes, as a day goes by.

With a server running: python examples/gps_hot_spots.py [URL]

The pickups are simulated: two places are busy all day, one in the morning and one at night.
"""

import sys
from datetime import UTC, datetime, timedelta

import numpy as np

import shoal

PLACES = {  # latitude, longitude, busy hours
    "airport": (40.645, -73.783, range(24)),
    "station": (40.750, -73.993, range(24)),
    "suburb": (40.720, -73.845, range(6, 10)),
    "bars": (40.717, -73.957, range(19, 24)),
}
MIDNIGHT = datetime(2026, 3, 2, tzinfo=UTC)


def pickups(hour, rng):
    busy = [(lat, lon) for lat, lon, hours in PLACES.values() if hour in hours]
    near = np.repeat(busy, 200, axis=0) + rng.normal(0, 0.002, (200 * len(busy), 2))
    anywhere = rng.uniform([40.6, -74.05], [40.85, -73.75], (20, 2))
    places = rng.permutation(np.vstack([near, anywhere])).tolist()
    return [
        {"lat": lat, "lon": lon, "time": MIDNIGHT + timedelta(hours=hour + i / len(places))}
        for i, (lat, lon) in enumerate(places)
    ]


def main(url=None):
    rng, taxis = np.random.default_rng(0), shoal.Client(url).stream("example-taxis")
    taxis.delete(missing_ok=True)
    # Distances are in metres on the globe, and a pickup counts half after half an hour.
    taxis.create(metric="haversine", half_life="30m")
    for hour in range(24):
        taxis.send(pickups(hour, rng))
        if hour in (8, 15, 22):
            print(f"At {hour + 1}:00")
            for spot in taxis.clusters():
                lat, lon = spot.center
                print(f"  spot {spot.id}: {lat:.3f}, {lon:.3f}, radius {spot.radius:.0f} m")


if __name__ == "__main__":
    main(*sys.argv[1:])
