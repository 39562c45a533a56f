"""Runs the comparisons with peers, each in a process of its own.

python -m benchmarks              online, embeddings, serving, fleets, batch and files
python -m benchmarks online       some of them; also quality, endless, crowd and pipes
"""

import subprocess
import sys

if __name__ == "__main__":
    for name in sys.argv[1:] or ("online", "embeddings", "serving", "fleets", "batch", "files"):
        print(f"\n== {name} ==", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
