"""What a request gets whose idempotency key or sequence has come before."""

from service.stores.base import ERASED, Receipt
from service.streams.write.admission import Submission
from shoal.errors import Conflict, KeyReused, StaleSequence


def conflict_with(receipt: Receipt, submission: Submission) -> Conflict | None:
    """None if the request is the one that got the receipt."""
    if receipt.sequence > submission.sequence:
        return StaleSequence(
            f"This producer has reached sequence {receipt.sequence}, so nothing was stored. "
            "Send one request at a time, each with a greater sequence.",
            sequence=receipt.sequence,
        )
    if receipt.digest not in (submission.digest, ERASED):
        what = "Idempotency-Key" if receipt.sequence < 0 else "sequence"
        return KeyReused(f"This {what} came before with another body. Use a new one.")
    return None
