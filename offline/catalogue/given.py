"""A partition that was made elsewhere."""

from typing import Annotated

from pydantic import Field

from offline.catalogue.declaration import Algorithm, Need, Size
from offline.errors import BadRequest


class Given(Algorithm):
    """Takes labels as they are, to score a partition made elsewhere."""

    name = "given"
    takes = "distances"
    weighted = True
    cost = "n"
    reducible = False

    labels: list[Annotated[int, Field(strict=True, ge=-1, lt=2**53)] | str | None] = Field(
        description="A cluster number or name for each point; -1 or null for noise."
    )

    def check(self, size: Size) -> None:
        if len(self.labels) != size.n:
            raise BadRequest(f"labels has {len(self.labels)} values for {size.n} points.")

    def need(self, size: Size) -> Need:
        return Need(32 * size.n, 1e-7 * size.n)
