"""The crash test at length: `python -m tests.faults.soak --rounds 200`."""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from tests.faults.crashes import VICTIMS, crash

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
        print(f"seed {seed}, {store}, in {folder}: ", end="", flush=True)
        counts = crash(folder, store, rounds, seed)  # a failure leaves the folder behind
        shutil.rmtree(folder)
        print(_listed(counts), flush=True)
        total += counts
    print(f"{options.rounds} rounds passed: {_listed(total)}")


def _listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


if __name__ == "__main__":
    main()
