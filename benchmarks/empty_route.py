"""The peer of the HTTP benchmark: a FastAPI route with pydantic models that does nothing."""

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Point(BaseModel):
    x: list[float]


class Answer(BaseModel):
    seq: int
    cluster: int
    outlier_score: float
    kmeans: int


@app.post("/v1/streams/{name}/points")
async def add_point(name: str, point: Point) -> Answer:
    return Answer(seq=0, cluster=0, outlier_score=0, kmeans=0)


@app.get("/healthz")
async def health() -> None:
    pass
