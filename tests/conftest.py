import os
from pathlib import Path

# Numba's cache does not know whether a kernel checks bounds, so the tests keep their own.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / ".numba_cache")
