"""The shapes of the answers, for OpenAPI. Routes encode their answers without these models."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, create_model

from service.jobs.records import Status
from service.models import outputs
from service.settings import StreamSettings
from shoal.points.settings import Role
from shoal.points.table import Kind
from stream_algos.params import Metric


class Problem(BaseModel):
    """RFC 9457 problem details."""

    type: str
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The cause and the remedy, for people.")
    row: int | None = Field(None, description="The bad point, counted from 0.")
    field: str | None = None


class Range(BaseModel):
    first: int = Field(alias="from", description="The first seq.")
    to: int = Field(description="The seq after the last.")


class Extent(Range):
    dropped: int = Field(description="How many earlier points retention has dropped.")


class Scaling(BaseModel):
    method: Literal["none", "standard", "minmax"]
    factors: list[float] | None = Field(description="What each feature is multiplied by.")


class StreamSummary(BaseModel):
    name: str
    seen: int = Field(description="How many points it has learnt, or a fleet's members have.")
    by: str | None = Field(None, description="Only a fleet has one.")
    members: int | None = Field(None, description="How many a fleet has.")
    open_incidents: int = Field(
        0, description="Given in a listing if there is one, and for a fleet."
    )


class Streams(BaseModel):
    streams: list[StreamSummary]
    next: str | None = Field(None, description="With `limit`, the path and query of the next page.")


class Column(BaseModel):
    name: str
    role: Literal["feature", "attribute", Role]
    reason: str


class _Choices(BaseModel):
    features: list[str] = Field(description="A vector field x gives x0, x1 and so on.")
    metric: Metric = Field(description="The one in use, which `auto` stands for.")
    metric_reason: str
    roles: dict[Role, str]
    attributes: list[str]
    columns: list[Column] = Field(description="Every field, with the reason for its role.")


class Contents(BaseModel):
    name: str
    kind: Kind
    examples: list[str] = Field(description="Its first few values, as text.")


class BadRow(BaseModel):
    row: int
    sheet_row: int | None = Field(description="Its number in a spreadsheet, for CSV and xlsx.")
    field: str | None
    reason: str


class Preview(_Choices):
    half_life: float | str | None
    rows: int
    members: int | None = Field(None, description="With `by`, the streams that they would go to.")
    filled: int = Field(description="The blank cells that would be filled.")
    bad: int = Field(description="The rows that would be refused or skipped.")
    fields: list[Contents] = Field(description="What each column holds, in the body's order.")
    bad_rows: list[BadRow] = Field(description="The first hundred of those.")


class Stream(_Choices, StreamSummary):
    clock: float | None = Field(description="The greatest time believed, in Unix seconds.")
    settings: StreamSettings
    stored: Range
    scaling: Scaling


if TYPE_CHECKING:
    _Outputs = BaseModel
else:
    _Outputs = create_model(
        "Outputs",
        **{
            name: (type(blank) | list[type(blank)] | None, Field(None, description=description))
            for name, description, blank in outputs()
        },
    )


class Labels(_Outputs):
    """Numbers for one point and arrays for a batch; null if the stream has no numeric feature."""

    stream: str | list[str] | None = Field(None, description="From a fleet: each point's member.")
    count: int | None = Field(None, description="The points of a batch, less any skipped.")
    skipped: list[int] | None = Field(None, description="The rows left out, counted from 0.")
    reasons: list[str] | None = Field(None, description="Why the first few were left out.")


class Learnt(Labels):
    seq: int | list[int] | None = Field(
        None,
        description="Of the first point. A stream's points are counted from 0. From a fleet, of "
        "each point in its `stream`, and left out with the labels.",
    )
    filled: int = Field(0, description="The blank cells that were filled. They are stored as null.")
    duplicate: bool = Field(False, description="The key or sequence came before: nothing is new.")


class Trait(BaseModel):
    share: float = Field(description="Of the cluster's weight that has this trait.")
    others: float = Field(description="The same for all other points, noise included.")


class FeatureRange(Trait):
    feature: str
    level: Literal["low", "middle", "high"] = Field(description="Beside the other points.")
    low: float
    high: float


class Category(Trait):
    field: str
    value: str | int | bool


class Word(Trait):
    word: str


class Description(BaseModel):
    """What sets a cluster apart, the most telling first, by a sample of the stored points."""

    sampled: int = Field(description="How many of its members this rests on.")
    features: list[FeatureRange]
    categories: list[Category]
    words: list[Word]
    typical: dict[str, Any] | None = Field(description="The sampled member nearest the centre.")


class Cluster(BaseModel):
    id: int
    name: str | None
    center: list[float]
    weight: float
    radius: float = Field(description="RMS distance to the centre, scaled if the features are.")
    description: Description | None = Field(None, description="Only with describe=true.")


class Clusters(BaseModel):
    seen: int
    time: float | None = Field(None, description="With `at`, the time of the frame used.")
    features: list[str]
    status: Literal["ready", "warming_up"]
    stale: bool = Field(description="The store refused a write, so the newest points are left out.")
    clusters: list[Cluster]


class Branch(BaseModel):
    id: int = Field(description="Its place in this answer, from 0.")
    parent: int | None = Field(description="The branch that holds it; null for the root.")
    cluster: int | None = Field(description="The current cluster that it is, if it is one.")
    name: str | None = Field(description="That cluster's name.")
    center: list[float]
    weight: float
    radius: float


class Tree(BaseModel):
    seen: int
    features: list[str]
    branches: list[Branch] = Field(description="Coarsest first, and each after its parent.")


class MicroCluster(BaseModel):
    id: int
    kind: Literal["potential", "outlier"]
    cluster: int
    center: list[float]
    radius: float
    weight: float
    cf1: list[float] | None = None
    cf2: list[float] | None = None
    created: float


class MicroClusters(BaseModel):
    seen: int
    features: list[str]
    epsilon: float | None
    micro_clusters: list[MicroCluster]


class _OfMember(BaseModel):
    stream: str | None = Field(None, description="In a fleet's feed, the member.")
    cursor: int | None = Field(None, description="Its place in that feed, to pass as `after`.")


class _OfFleet(BaseModel):
    more: bool = Field(False, description="A fleet's feed goes on after `latest`.")
    missed: int = Field(0, description="Records of this page that their members no longer keep.")


class Event(_OfMember):
    n: int = Field(description="Counts the stream's events from 1.")
    seq: int
    time: float | None
    type: Literal["born", "merged", "split", "died"]
    cluster: int
    related: list[int] = Field(description="The clusters absorbed, or split off.")
    weight: float
    name: str | None = Field(description="The cluster's name at the time.")
    related_names: list[str | None]
    center: list[float] | None = Field(description="Null in old events of many features.")
    typical: dict[str, Any] | None = Field(None, description="With `describe`, while it lives.")


class Events(_OfFleet):
    events: list[Event]
    latest: int = Field(description="The n of the newest event, to pass as `after`.")


class Points(BaseModel):
    points: list[dict[str, Any]] = Field(description="seq, cluster, then the point's own fields.")
    window: Extent | None = Field(
        description="Null for a fleet, whose points each have a `stream`."
    )
    next: str | None = Field(description="The path and query of the next page.")


class Erased(BaseModel):
    erased: int = Field(description="How many points were stored with those ids, pinned or not.")


class Outliers(BaseModel):
    threshold: float = Field(description="A score from this up marks an outlier.")
    window: Extent
    outliers: list[dict[str, Any]] = Field(description="Points with their outlier_score and why.")


class Reason(BaseModel):
    feature: str
    value: float = Field(description="For an embedding, its cosine to the nearest cluster.")
    expected: float
    cluster: int | None = Field(None, description="For an embedding, the nearest cluster now.")
    name: str | None = None
    typical: dict[str, Any] | None = Field(None, description="That cluster's typical member.")


class Incident(_OfMember):
    n: int = Field(description="Counts the stream's incidents from 1.")
    first: int = Field(alias="from", description="The seq of its first outlier.")
    to: int | None = Field(description="The seq after its last; null while it is open.")
    since: float
    until: float | None
    outliers: int
    peak: float = Field(description="Its highest score.")
    worst: int = Field(description="The seq of the point with that score.")
    why: list[Reason] = Field(description="That point's reasons, most telling first.")


class Incidents(_OfFleet):
    incidents: list[Incident]
    latest: int = Field(description="The n of the newest that has ended, to pass as `after`.")


class Weight(BaseModel):
    id: int
    name: str | None
    weight: float


class Frame(BaseModel):
    seq: int = Field(description="The last point that it covers.")
    time: float
    clusters: list[Weight]


class History(BaseModel):
    frames: list[Frame]


class PinnedWindow(Extent):
    name: str
    count: int
    bytes: int
    earliest: float | None = Field(None, description="The least time among its points.")
    latest: float | None = None
    expires: float | None = Field(None, description="When it is deleted, if it has a `ttl`.")


class PinnedWindows(BaseModel):
    windows: list[PinnedWindow]


class JobSummary(BaseModel):
    id: str
    status: Status
    algorithm: str
    stream: str | None
    key: str | None = Field(None, description="The id of the key that submitted it.")
    window: dict[str, Any] | None = Field(None, description="As the job asked for it.")
    created: float
    progress: float | None = Field(None, description="From 0 to 1.")
    stage: str | None = None
    finished: float | None = None
    error: str | None = None


class Job(JobSummary):
    result: dict[str, Any] | None = None


class Jobs(BaseModel):
    jobs: list[JobSummary]


class Algorithms(BaseModel):
    algorithms: list[dict[str, Any]]


class Health(BaseModel):
    status: Literal["ok"]
