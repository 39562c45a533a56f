"""The crash test at length: `python -m tests.faults.soak --rounds 200`.

Several can run side by side. Each ten rounds take the next seed, so give them seeds far apart.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from tests.faults.crashes import VICTIMS, crash
from tests.faults.routed import crash_a_fleet

ROUNDS_PER_RUN = 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200, help="kills, shared among the stores")
    parser.add_argument("--store", choices=VICTIMS, help="default: each in turn")
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    options = parser.parse_args()
    stores, total = [options.store] if options.store else list(VICTIMS), Counter()
    for seed, done in enumerate(range(0, options.rounds, ROUNDS_PER_RUN), options.seed):
        store, rounds = stores[seed % len(stores)], min(ROUNDS_PER_RUN, options.rounds - done)
        folder = Path(tempfile.mkdtemp(prefix="shoal-soak-"))
        try:
            run = crash_a_fleet if seed // len(VICTIMS) % 3 == 1 else crash
            counts = run(folder, store, rounds, seed)
        except Exception as error:
            error.add_note(f"With --store {store} --seed {seed}. Its files are left in {folder}.")
            raise
        shutil.rmtree(folder)
        print(f"seed {seed}, {store}: {_listed(counts)}", flush=True)
        total += counts
    print(f"{options.rounds} rounds passed: {_listed(total)}")


def _listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


if __name__ == "__main__":
    main()
