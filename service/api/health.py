"""What operators and orchestrators ask."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from service import metrics
from service.api import schemas
from service.api.context import ServicesArg, reply
from shoal.errors import StoreUnavailable, Unavailable

router = APIRouter(tags=["operations"])

_OPEN: dict[str, list[str]] = {"security": []}


@router.get("/healthz", response_model=schemas.Health, openapi_extra=_OPEN)
async def health() -> Response:
    """The process is alive."""
    return reply({"status": "ok"})


@router.get("/readyz", response_model=schemas.Health, openapi_extra=_OPEN)
async def readiness(services: ServicesArg) -> Response:
    """The store takes writes."""
    try:
        await services.store.check()
    except StoreUnavailable:  # its cause may name the store's address, and this needs no key
        raise Unavailable("The store does not take writes. The server's log says why.") from None
    return reply({"status": "ok"})


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics() -> Response:
    """Prometheus metrics."""
    return Response(metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
