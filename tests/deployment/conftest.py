from tests.service.conftest import anyio_backend, redis_server, redis_url

__all__ = ["anyio_backend", "redis_server", "redis_url"]
