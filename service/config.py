"""How a server is set up. Each setting is also SHOAL_<NAME> in the environment."""

import ipaddress
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, field_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SHOAL_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = Field(
        "127.0.0.1", description="Address to listen on. Any but loopback needs a key."
    )
    port: int = Field(8000, ge=0, le=65535, description="Port to listen on.")
    data_dir: Path = Field(Path("shoal-data"), description="Folder of the SQLite store.")
    redis_url: SecretStr | None = Field(
        None, description="Keep streams in this Redis or Redis Cluster, and not in SQLite."
    )
    workers: int = Field(1, ge=1, le=256, description="Server processes. More than 1 needs Redis.")
    api_key: SecretStr | None = Field(None, description="The key that clients must send.")
    allow_data_loss: bool = Field(
        False, description="Accept a Redis that can evict keys or has no append-only file."
    )
    job_workers: int = Field(
        2, ge=0, le=256, description="Batch jobs that each server process runs at once."
    )
    job_seconds: float = Field(600, gt=0, description="Time limit of a batch job.")
    job_megabytes: int = Field(2048, gt=0, description="Memory limit of a batch job.")
    cache_megabytes: int | None = Field(
        None,
        gt=0,
        description="Memory for the streams in use, in each server process. By default they "
        "share a quarter of the machine's or container's.",
    )
    log_format: Literal["auto", "text", "json"] = Field(
        "auto", description="Auto writes text to a terminal and JSON lines elsewhere."
    )

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, value: object) -> object:
        """Kubernetes sets SHOAL_PORT=tcp://address:port in every pod beside a Service `shoal`."""
        if str(value).startswith("tcp://"):
            raise PydanticUseDefault
        return value


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
