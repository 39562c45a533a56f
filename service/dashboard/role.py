"""The role of the page's key, so that it offers nothing that would be refused."""

from fastapi import APIRouter, Response

from service.api.context import KeyArg, reply

router = APIRouter()


@router.get("/dashboard/role")
async def get_role(key: KeyArg) -> Response:
    return reply({"role": key.role})
