"""Opens the store that a configuration names, and reads the key that is kept in it."""

import secrets

from service.config import Config
from service.stores.base import Store
from service.stores.sqlite import SqliteStore, peek

_KEY = "api-key"


async def open_store(config: Config) -> Store:
    if config.redis_url is None:
        return SqliteStore(config.data_dir)
    from service.stores.redis.connect import connect  # slow to import, and often not needed

    return await connect(config.redis_url.get_secret_value(), config.allow_data_loss)


async def shared_key(store: Store) -> str:
    """The key of every server on this store. The first to ask makes it."""
    while (key := await store.get(_KEY)) is None:
        await store.put(_KEY, secrets.token_urlsafe(32).encode(), if_absent=True)
    return key.decode()


async def stored_key(config: Config) -> str | None:
    """The key that a server has made, if one has. The server may be running."""
    if config.redis_url is None:
        key = peek(config.data_dir, _KEY)
    else:
        store = await open_store(config.model_copy(update={"allow_data_loss": True}))
        try:
            key = await store.get(_KEY)
        finally:
            await store.close()
    return key.decode() if key else None
