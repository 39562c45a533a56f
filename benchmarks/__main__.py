"""Runs the comparisons with peers, each in a process of its own.

python -m benchmarks              all the usual ones
python -m benchmarks online       some of them, or any other in this folder
python -m benchmarks --data FOLDER --before TREE

FOLDER has real data, as in `benchmarks.quality`, and TREE is another checkout of Shoal.
"""

import argparse
import subprocess
import sys

USUAL = "online tables embeddings serving fleets batch jobs files features".split()  # noqa: SIM905
WITH_DATA, WITH_BEFORE = (
    ("tables", "embeddings", "jobs", "quality", "checksums"),
    ("online", "jobs"),
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=USUAL)
    parser.add_argument("--data", metavar="FOLDER")
    parser.add_argument("--before", metavar="TREE")
    args = parser.parse_args()
    for name in args.names:
        options = [args.data] if args.data and name in WITH_DATA else []
        options += ["--before", args.before] if args.before and name in WITH_BEFORE else []
        print(f"\n== {name} ==", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=True)
