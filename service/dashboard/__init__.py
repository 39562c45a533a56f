"""The dashboard and the API's own page: static files, and the routes that only they need."""

from fastapi import APIRouter, Depends

from service.api.queries import check_query
from service.dashboard import demo, downloads, files, fleet, role, scenes

router = APIRouter(include_in_schema=False)
router.include_router(files.router)
for part in (demo, downloads, fleet, role, scenes):
    router.include_router(part.router, dependencies=[Depends(check_query)])
