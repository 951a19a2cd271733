"""What a server tells the controller and the launcher about its job."""

from pydantic import BaseModel

from olaf_core.age import AgeSummary, jain
from olaf_core.sites import Address


class Member(BaseModel, frozen=True):
    """A worker, and where a switch hears it."""

    job: int
    cluster: int
    number: int
    switch_id: int
    port: int
    address: Address
    seat: int = 0
    """If the plan does not list it, its place from 1 among such workers of its cluster."""
    is_shut_out: bool = False
    """Then no worker is admitted at its address."""


class ShutOut(BaseModel, frozen=True):
    """A worker from which the server takes nothing more."""

    number: int
    """Zero if it was never given one."""
    cluster: int
    address: str
    reason: str
    """What it sent."""


class WorkerStatus(BaseModel, frozen=True):
    number: int
    cluster: int
    env_steps: int
    reward: float | None
    version: int
    updates_sent: int
    updates_held: int
    least_probability: float
    patch_bytes: int
    """Bytes of weights that it took from UDP patches, repairs included."""
    catch_up_bytes: int
    """Bytes of weights that it fetched over gRPC."""
    hashes_matched: int
    """Reports in which its weights hashed to the server's at its version."""
    hashes_mismatched: int
    has_left: bool = False
    """It has long been silent, or is shut out. It is listed until another takes its number."""


class ClusterStatus(BaseModel, frozen=True):
    number: int
    aom: AgeSummary
    silence: AgeSummary


class ServerStatus(BaseModel, frozen=True):
    version: int
    env_steps: int
    episodes: int
    reward: float | None
    """The workers' recent mean reward."""
    loss: float | None
    counts: dict[str, int]
    """What became of the messages that came in, and how many bytes went each way."""
    clusters: tuple[ClusterStatus, ...]
    workers: tuple[WorkerStatus, ...]
    is_finished: bool = False
    """Whether it has been told that the job is done, and so sends its workers away."""
    shut_out: tuple[ShutOut, ...] = ()
    checkpoint_fault: str | None = None
    """Why its latest checkpoint could not be written."""
    run_id: str = ""


class Freshness(BaseModel, frozen=True):
    """The ages of some clusters in a few figures. They are None until an update has been sent."""

    aom_ms: float | None = None
    peak_aom_ms: float | None = None
    worst_shard_aom_ms: float | None = None
    silence_ms: float | None = None
    jain: float | None = None


def freshness(clusters: list[ClusterStatus]) -> Freshness:
    if not clusters:
        return Freshness()
    ages_ms = [cluster.aom.mean_ms for cluster in clusters]
    return Freshness(
        aom_ms=sum(ages_ms) / len(clusters),
        peak_aom_ms=sum(cluster.aom.mean_peak_ms for cluster in clusters) / len(clusters),
        worst_shard_aom_ms=max(cluster.aom.worst_shard_ms for cluster in clusters),
        silence_ms=sum(cluster.silence.mean_ms for cluster in clusters) / len(clusters),
        jain=jain(ages_ms),
    )
