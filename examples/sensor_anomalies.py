"""Which readings are unusual? Outlier scores for a pump that has three normal modes.

With a server running: python examples/sensor_anomalies.py [URL]

The readings are simulated. In each fault every value is normal alone, but not with the others.
"""

import sys

import httpx2
import numpy as np

FIELDS = ("rpm", "pressure_bar", "temperature_c")
MODES = [(300, 1.0, 30), (1500, 4.0, 55), (2900, 7.5, 80)]  # idle, half load, full load
NOISE = (40, 0.12, 1.2)
FAULTS = {2500: (2900, 1.0, 80), 3300: (300, 1.0, 80), 3900: (300, 7.5, 55)}


def main(url="http://127.0.0.1:8000"):
    rng, stream = np.random.default_rng(0), f"{url}/v1/streams/example-pump"
    values = rng.normal(rng.choice(MODES, 4000), NOISE)
    values[list(FAULTS)] = list(FAULTS.values())
    readings = [
        {"id": i, **dict(zip(FIELDS, row, strict=True))} for i, row in enumerate(values.tolist())
    ]

    # No settings: the first POST creates the stream, which scales the unlike columns itself.
    httpx2.delete(stream)
    for start in range(0, len(readings), 100):
        httpx2.post(f"{stream}/points", json=readings[start : start + 100]).raise_for_status()

    answer = httpx2.get(f"{stream}/outliers", params={"limit": 5}).raise_for_status().json()
    print(f"The five worst readings; a score from {answer['threshold']} up marks an outlier")
    for row in answer["outliers"]:
        shown = ", ".join(f"{field} {row[field]:.1f}" for field in FIELDS)
        print(f"  reading {row['id']}: score {row['outlier_score']:.3f}, {shown}")


if __name__ == "__main__":
    main(*sys.argv[1:])
