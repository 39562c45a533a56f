import os

# Set before numba is imported. The servers that tests start inherit it.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
