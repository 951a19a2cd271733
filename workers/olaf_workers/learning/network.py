"""What a backend provides: an actor, a critic and PPO's gradient, all on flat arrays."""

from typing import NamedTuple, Protocol

from olaf_core.model import Floats


class Batch(NamedTuple):
    """Transitions, one per row, ready for the loss."""

    observations: Floats
    actions: Floats
    log_probabilities: Floats
    advantages: Floats
    returns: Floats


class Network(Protocol):
    """Observations are normalised rows."""

    @property
    def weights(self) -> Floats:
        """The live weights: writing into them changes the network."""

    def initial_weights(self, seed: int) -> Floats: ...

    def outputs(self, observations: Floats) -> Floats:
        """The actor's logits and means."""

    def values(self, observations: Floats) -> Floats: ...

    def loss_and_gradient(self, batch: Batch) -> tuple[float, Floats]: ...
