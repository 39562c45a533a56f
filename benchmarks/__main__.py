"""Runs the comparisons with peers, each in a process of its own.

python -m benchmarks              online, embeddings, serving, fleets, batch, jobs, files, features
python -m benchmarks online       some of them; also quality, endless, crowd and pipes
"""

import subprocess
import sys

if __name__ == "__main__":
    usual = ("online", "embeddings", "serving", "fleets", "batch", "jobs", "files", "features")
    for name in sys.argv[1:] or usual:
        print(f"\n== {name} ==", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
