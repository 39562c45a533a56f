"""Is the pump all right? Outliers and incidents for a machine that has three normal modes.

With a server running: python examples/sensor_anomalies.py [URL]

The readings are simulated. In each glitch every value is normal alone, but not with the others.
Then a leak takes a third of the pressure for 300 readings.
"""

import sys

import numpy as np

import shoal

FIELDS = ("rpm", "pressure_bar", "temperature_c")
MODES = [(900, 3.0, 40), (1500, 4.5, 55), (2900, 7.5, 80)]  # low, half and full load
NOISE = (40, 0.08, 1.2)
GLITCHES = {1500: (2900, 3.0, 80), 2300: (900, 3.0, 80), 2900: (900, 7.5, 55)}
LEAK = slice(3400, 3700)


def explained(why):
    return "; ".join(f"{r['feature']} {r['value']:.1f}, expected {r['expected']:.1f}" for r in why)


def main(url=None):
    rng, pump = np.random.default_rng(0), shoal.Client(url).stream("example-pump")
    values = rng.normal(rng.choice(MODES, 4000), NOISE)
    values[list(GLITCHES)] = list(GLITCHES.values())
    values[LEAK, 1] *= 2 / 3
    readings = [
        {"id": i, **dict(zip(FIELDS, row, strict=True))} for i, row in enumerate(values.tolist())
    ]

    # No settings: the first points create the stream, which scales the unlike columns itself.
    pump.delete(missing_ok=True)
    for start in range(0, len(readings), 100):
        pump.send(readings[start : start + 100])

    print("The worst readings before the leak")
    for row in pump.outliers(limit=3, to=LEAK.start):
        print(f"  reading {row.id}: score {row.outlier_score:.3f}, {explained(row.why)}")

    # pump.incidents(follow=True) would give each one as it opens, to page someone.
    for incident in pump.incidents():
        print(f"Incident {incident.n}: readings {incident['from']} to {incident.to}")
        print(f"  {explained(incident.why)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
