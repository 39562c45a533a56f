"""The dashboard and the API's own page: static files, and the routes that only they need."""

from fastapi import APIRouter, Depends

from service.api.queries import check_query
from service.dashboard import demo, files, fleet, scenes

router = APIRouter(include_in_schema=False)
router.include_router(demo.router, dependencies=[Depends(check_query)])
router.include_router(files.router)
router.include_router(scenes.router, dependencies=[Depends(check_query)])
router.include_router(fleet.router, dependencies=[Depends(check_query)])
