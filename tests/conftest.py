import os

# Set before numba is imported. The servers that tests start inherit it.
# With NUMBA_BOUNDSCHECK=0, the tests run the code and the dispatch that production runs.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
