"""Which readings are unusual? Outlier scores for a pump that has three normal modes.

With a server running: python examples/sensor_anomalies.py [URL]

The readings are simulated. In each fault every value is normal alone, but not with the others.
"""

import sys

import numpy as np

import shoal

FIELDS = ("rpm", "pressure_bar", "temperature_c")
MODES = [(300, 1.0, 30), (1500, 4.0, 55), (2900, 7.5, 80)]  # idle, half load, full load
NOISE = (40, 0.12, 1.2)
FAULTS = {2500: (2900, 1.0, 80), 3300: (300, 1.0, 80), 3900: (300, 7.5, 55)}


def main(url=None):
    rng, pump = np.random.default_rng(0), shoal.Client(url).stream("example-pump")
    values = rng.normal(rng.choice(MODES, 4000), NOISE)
    values[list(FAULTS)] = list(FAULTS.values())
    readings = [
        {"id": i, **dict(zip(FIELDS, row, strict=True))} for i, row in enumerate(values.tolist())
    ]

    # No settings: the first points create the stream, which scales the unlike columns itself.
    pump.delete(missing_ok=True)
    for start in range(0, len(readings), 100):
        pump.send(readings[start : start + 100])

    print("The five worst readings")
    for row in pump.outliers(limit=5):
        shown = ", ".join(f"{field} {row[field]:.1f}" for field in FIELDS)
        print(f"  reading {row.id}: score {row.outlier_score:.3f}, {shown}")


if __name__ == "__main__":
    main(*sys.argv[1:])
