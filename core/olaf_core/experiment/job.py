"""The settings of a job: its task, its clusters, how workers send and how its server steps."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from olaf_core.experiment.base import AnyCase, DurationMs, Settings
from olaf_core.experiment.buffer import BufferSettings
from olaf_core.experiment.generation import GenerationSettings
from olaf_core.experiment.learning import Arguments, ModelSettings, PpoSettings, WrapperSettings
from olaf_core.experiment.queue import Threshold
from olaf_core.experiment.scaling import ScalingSettings
from olaf_core.experiment.sparse import SparseSettings
from olaf_core.experiment.traffic import Speed, TrafficSettings
from olaf_core.limits import MAX_ROLLOUT_STEPS, MAX_WEIGHTS

MAX_CLUSTERS = 255
MAX_WORKERS = 4000
MAX_GENERATORS = 20_000


class ClusterSettings(Settings):
    """A set of workers whose updates may be merged."""

    workers: int | None = Field(None, ge=0, le=MAX_WORKERS)
    """Workers in this cluster, if not the job's `workers`."""
    switch: str | None = None
    """The switch that they hang on. By default they are dealt out over the outermost switches."""
    quota: int | None = Field(None, ge=1)
    """The most slots that this cluster may hold. By default it may hold any."""
    threshold: Threshold | None = None
    """The reward threshold for this cluster, if not the queue's."""
    speed: Speed = 1.0
    """In simulation, its workers make updates this many times faster than `traffic` says."""


class SendSettings(Settings):
    """When a worker sends an update, given the switch's feedback."""

    rule: str = "boost"
    """`decay`, `boost`, `always`, or your own function as `module:name`."""
    alpha: float = Field(0.2, ge=0)
    """`decay`: the extra probability just after an ACK."""
    beta: float = Field(0.05, ge=0)
    """`decay`: how fast the extra probability fades, per millisecond."""
    patience: DurationMs = 100.0
    """`boost`: how long a worker goes without an ACK before it gets bolder."""
    boldness: float = Field(0.005, ge=0)
    """`boost`: the probability gained per millisecond after that."""
    max_skips: int = Field(7, ge=0, le=1000)
    """A worker never holds back more updates than this in a row."""
    fold_age: DurationMs = 200.0
    """A held-back update is folded into the next ones until it is this old."""
    unrated_every: int = Field(8, ge=1)
    """Every so many sends go without a reward, so that the filter silences no worker for good."""


class ServerSettings(Settings):
    """How the parameter server turns segments into steps."""

    optimiser: Annotated[Literal["adam", "sgd"], AnyCase] | None = None
    """By default `adam` for gradients, and `sgd` for the weight changes of local steps."""
    learning_rate: float | None = Field(None, gt=0)
    """By default 0.001 for `adam` and 0.25 for `sgd`."""
    halve_rate_after: int | None = Field(None, ge=1)
    """Divide the rate by 1 + env steps / this. By default the rate stays."""
    beta1: float = Field(0.5, ge=0, lt=1)
    """Adam's momentum. Stale gradients bring momentum of their own, so it is lower than usual."""
    beta2: float = Field(0.999, ge=0, lt=1)
    """The decay of Adam's mean square."""
    max_staleness: int = Field(512, ge=0)
    """Drop a segment if its shard has been stepped more often than this since its version."""
    max_trusted: int = Field(8, ge=1)
    """The step grows with the square root of a segment's contributors, up to this many."""
    publish_every: DurationMs = 10.0
    """The least time between versions. A slow link or a large model makes it longer."""
    checkpoint_every: DurationMs = Field(15_000.0, ge=100)
    """The time between checkpoints."""
    store: str | None = None
    """A folder or `s3://bucket/prefix` that also gets the versions, for `olaf pulse follow`."""
    store_every: DurationMs = Field(1000.0, ge=10)
    """The least time between the versions that go to `store`."""
    store_keep: int = Field(100, ge=1)
    """How many of the newest versions `store` keeps."""

    @field_validator("store")
    @classmethod
    def _hold_no_keys(cls, store: str | None) -> str | None:
        if store and {"@", "?"} & set(store.partition("://")[2]):
            raise ValueError(
                "the URL may hold no keys or options, since it is saved with the run; "
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        return store


class Job(Settings):
    """One model, and the workers that train it."""

    env: str = "CartPole-v1"
    """A Gymnasium id, or `module:Id` for one that `module` registers."""
    env_args: Arguments = Field(default_factory=dict)
    """Keyword arguments for `gymnasium.make`: the env's own, and `max_episode_steps`."""
    wrappers: tuple[WrapperSettings, ...] = ()
    """Wrappers around the env, innermost first."""
    name: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    """What results call this job. By default, its env's id."""
    algorithm: Annotated[Literal["ppo", "own"], AnyCase] = "ppo"
    """`olaf.serve` sets `own`: the workers are your own training loops, in place of PPO."""
    target_reward: float | None = None
    """Stop once an evaluation's mean reaches this. By default, the env's own threshold."""
    max_steps: int = Field(1_000_000, ge=1)
    """Stop after this many env steps, over all workers."""
    eval_episodes: int = Field(100, ge=1)
    """Episodes in the evaluation that decides whether the target is reached."""
    hang_timeout: DurationMs = Field(120_000.0, ge=100)
    """A worker that takes longer than this over one update is ended, with its traceback."""
    clusters: tuple[ClusterSettings, ...] = (ClusterSettings(), ClusterSettings())
    """How many clusters, or a table for each."""
    workers: int = Field(2, ge=1, le=MAX_WORKERS)
    """Workers in each cluster."""
    generators: int = Field(0, ge=0, le=MAX_GENERATORS)
    """Processes that play the env for the job's workers. With 0, each worker plays its own."""
    device: Annotated[str, AnyCase] = "cpu"
    """Where workers learn: `cpu`, `cuda` or `cuda:N`."""
    model: ModelSettings = ModelSettings()
    ppo: PpoSettings = PpoSettings()
    generation: GenerationSettings = GenerationSettings()
    buffer: BufferSettings = BufferSettings()
    scaling: ScalingSettings = ScalingSettings()
    send: SendSettings = SendSettings()
    sparse: SparseSettings = SparseSettings()
    server: ServerSettings = ServerSettings()
    traffic: TrafficSettings = TrafficSettings()

    @field_validator("clusters", mode="before")
    @classmethod
    def _count_or_tables(cls, clusters: Any) -> Any:
        count = len(clusters) if isinstance(clusters, list | tuple) else clusters
        if type(count) is not int or not 1 <= count <= MAX_CLUSTERS:
            raise ValueError(f"{count!r} is not a number of clusters from 1 to {MAX_CLUSTERS}")
        return [{}] * count if clusters is count else clusters

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"cpu|cuda(:[0-9]{1,3})?", device):
            raise ValueError(f"{device!r} is not a device; write 'cpu', 'cuda' or 'cuda:1'")
        return device

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        """Before anything is allocated. The plan checks the model's exact size."""
        hidden = self.model.hidden if self.model.name is None else ()
        if 2 * sum(a * b for a, b in pairwise((1, *hidden, 1))) > MAX_WEIGHTS:
            raise ValueError(
                f"model.hidden makes more than {MAX_WEIGHTS:,} weights; narrow the layers"
            )
        if self.ppo.envs * self.ppo.steps > MAX_ROLLOUT_STEPS:
            raise ValueError(f"ppo.envs x ppo.steps is over {MAX_ROLLOUT_STEPS:,}; lower one")
        return self

    @model_validator(mode="after")
    def _generators_and_device_can_work(self) -> Self:
        if self.generators and self.algorithm == "own":
            raise ValueError("generators play for the built-in PPO only; leave `generators` out")
        if self.generators and self.generation.source == "store" and not self.server.store:
            raise ValueError("generators cannot follow a store that is not named; set server.store")
        if self.device != "cpu" and self.model.backend == "native":
            raise ValueError("the native backend runs on the CPU only; set model.backend = 'auto'")
        return self

    @property
    def label(self) -> str:
        return self.name or self.env.rpartition(":")[2].replace("/", "-")
