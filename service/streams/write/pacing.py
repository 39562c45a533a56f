"""Keeps the refreshes that nobody asked for within a tenth of the CPU."""

import time

SHARE = 0.1
BURST_SECONDS = 0.25
FIRST_MARK_SECONDS = 0.001  # a guess at a stream's first refresh


def pause_after(seconds: float) -> float:
    """How long single points go without a refresh, after one that took `seconds`.

    Writers wait for a refresh, so where it can the pause keeps them under 1% of the time.
    """
    return min(max(150 * seconds, 0.25), 1.5)


class RefreshBudget:
    """A token bucket of seconds, shared by all the streams of a process."""

    def __init__(self) -> None:
        self._credit = BURST_SECONDS
        self._updated = time.monotonic()

    def allows(self) -> bool:
        now = time.monotonic()
        self._credit = min(BURST_SECONDS, self._credit + SHARE * (now - self._updated))
        self._updated = now
        return self._credit > 0

    def charge(self, seconds: float) -> None:
        # The time includes learning the batch, so a huge one must not stop refreshes for long.
        self._credit = max(self._credit - seconds, -BURST_SECONDS)
