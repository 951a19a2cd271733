"""Trajectories as a worker gets them: played by a generator, and read back from their bytes."""

import itertools
from contextlib import closing

from olaf_workers.experience import Bundle
from olaf_workers.generating.player import PLAY_US, Player
from olaf_workers.generating.sources import Version
from olaf_workers.learning.task.layout import read_layout
from olaf_workers.offpolicy.vetting import vet
from olaf_workers.trajectories import Trajectories


def player_of(job, seed=0, rollouts=1):
    """Its clock makes each bundle so many rollouts long."""
    return Player(job, seed, 1, itertools.count(0, PLAY_US // (2 * rollouts)).__next__)


def bundle_of(job, model, **options):
    with closing(player_of(job, **options)) as player:
        bundle = player.play(Version(0, 1, model))
    vet(bundle, job, read_layout(job))  # So every space is seen to pass.
    return bundle


def received(bundle):
    return Trajectories.of(Bundle.decode(bundle.encode()))
