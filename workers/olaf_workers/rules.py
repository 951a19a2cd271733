"""The send rules: how likely a worker is to send an update, given the switch's feedback."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from olaf_core.errors import InputError, suggest
from olaf_core.experiment.job import SendSettings
from olaf_workers.user_code import find_callable


@dataclass(frozen=True)
class Feedback:
    """The state of the tightest queue on the way to the server, as last heard."""

    congested: bool
    active: int
    """N: the clusters, or workers, that sent lately."""
    queue_use: float
    """From 0 to 1."""
    capacity_updates: float
    """Q: a fraction, if the queue cannot hold one whole update."""
    since_ack_ms: float

    @property
    def fair_share(self) -> float:
        return self.capacity_updates / max(self.active, 1)


Rule = Callable[[Feedback, SendSettings], float]


def decay(feedback: Feedback, settings: SendSettings) -> float:
    extra = settings.alpha * math.exp(-settings.beta * feedback.since_ack_ms)
    return min(feedback.fair_share + extra, 1.0)


def boost(feedback: Feedback, settings: SendSettings) -> float:
    if not feedback.congested:
        return 1.0
    starved_ms = max(0.0, feedback.since_ack_ms - settings.patience)
    return min(feedback.fair_share + settings.boldness * starved_ms, 1.0)


def always(_feedback: Feedback, _settings: SendSettings) -> float:
    return 1.0


RULES: dict[str, Rule] = {"decay": decay, "boost": boost, "always": always}


def find_rule(name: str) -> Rule:
    if ":" in name:
        return find_callable(name)
    if name.lower() not in RULES:
        raise InputError(f"no send rule is named '{name}'; {suggest(name, RULES)}")
    return RULES[name.lower()]
