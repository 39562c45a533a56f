"""Refuses settings under which a stream's snapshot could outgrow what stores and backups take."""

from service.models import MODELS
from service.settings import StreamSettings
from shoal import limits
from shoal.errors import LimitReached


def check_size(settings: StreamSettings, width: int, before: StreamSettings | None = None) -> None:
    """A stream that is past the limit already, as one of format 1 can be, may still shrink."""
    size = _most_bytes(settings, width)
    if size > max(limits.MODEL_BYTES, _most_bytes(before, width) if before else 0):
        sizes = [f"{name}.{key}" for name, model in MODELS.items() for key in model.params.sizes]
        raise LimitReached(
            f"With {width:,} features, this stream's models could reach {size // limits.MIB:,} "
            f"MiB, and the limit is {limits.MODEL_BYTES // limits.MIB} MiB. Lower "
            f"{' or '.join(sizes)}, or send fewer features."
        )


def _most_bytes(settings: StreamSettings, width: int) -> int:
    return 8 * width * sum(getattr(settings, name).most_vectors for name in MODELS)
