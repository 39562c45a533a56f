"""How a server is set up. Each setting is also SHOAL_<NAME> in the environment."""

import base64
import ipaddress
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

import httpx2
from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

_SECRET_FORM = (
    "must be plain text, or whsec_ and base64, as from `echo whsec_$(openssl rand -base64 32)`"
)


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
    webhook_url: SecretStr | None = Field(
        None, description="POST each event and incident to this URL."
    )
    webhook_secret: SecretStr | None = Field(
        None,
        description="Signs what goes to the webhook. SHOAL_WEBHOOK_SECRET keeps it out of `ps`.",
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

    @field_validator("webhook_url")
    @classmethod
    def _a_web_address(cls, value: SecretStr | None) -> SecretStr | None:
        if value is not None:
            try:
                url = httpx2.URL(value.get_secret_value())
                sound = url.scheme in ("http", "https") and url.host and (url.port or 0) < 1 << 16
            except (httpx2.InvalidURL, ValueError):  # whose message may quote a password
                sound = False
            if not sound:
                raise ValueError("must be like https://alerts.example.com/shoal")
        return value

    @field_validator("webhook_secret")
    @classmethod
    def _a_signing_secret(cls, value: SecretStr | None) -> SecretStr | None:
        if value is not None:
            signing_keys(value.get_secret_value())
        return value

    @model_validator(mode="after")
    def _alerts_are_signed(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError(f"SHOAL_WEBHOOK_URL needs SHOAL_WEBHOOK_SECRET, which {_SECRET_FORM}")
        return self


def signing_keys(secrets: str) -> list[bytes]:
    """The bytes of each secret. While one replaces another, a whsec_ follows it after a space.

    Text without the prefix signs as it is. If it is also base64 then its bytes sign too, since
    Standard Webhooks' libraries decode it.
    """
    keys: list[bytes] = []
    for secret in re.split(r"\s+(?=whsec_)", secrets.strip()):
        text, decoded = secret.removeprefix("whsec_").rstrip("="), b""
        with suppress(ValueError):
            decoded = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        plain = b"" if secret.startswith("whsec_") else os.fsencode(secret)
        if not (decoded or plain):
            raise ValueError(_SECRET_FORM)
        keys += filter(None, (decoded, plain))
    return keys


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
