"""Contenders that are called, with no kernel in the way."""

from functools import partial

import numba
import numpy as np
from numpy.typing import NDArray

from olaf.launch.embedded import blank_switch
from olaf_core.program import Program
from olaf_core.sites import UPLINK_PORT
from olaf_switch.p4runtime import P4RuntimeServer
from switch_speed.load import LANES, Load, Workload, check_work, install
from switch_speed.timing import Rate, measure, time_calls

_BATCH_ACKS = 64


def direct_calls(program: Program, workload: Workload, seconds: float) -> Rate:
    switch, load, batches = blank_switch(), Load(workload, _BATCH_ACKS), 0

    def prepare() -> None:
        nonlocal batches
        batches += 1
        load.advance()

    with P4RuntimeServer(switch) as server:
        install(server.address, program, workload)
        switch.inject(UPLINK_PORT, load.greeting)
        run_for = partial(time_calls, prepare, partial(switch.inject_batch, load.frames))
        run_for(load.segments, 0.05)  # Fills the queue.
        rate = measure(partial(run_for, load.segments), seconds)
        check_work(server.address, program, workload, batches * load.segments)
    return rate


def bare_add(workload: Workload, seconds: float) -> Rate:
    """Adds as many bytes into as many slots, and does nothing else."""
    rng, segments = np.random.default_rng(1), Load(workload, _BATCH_ACKS).segments
    arrivals = rng.integers(0, 1001, (segments, LANES), np.uint16)
    slots = np.zeros((workload.slots, LANES), np.uint16)
    places = np.resize(rng.permutation(workload.slots), segments)
    add = partial(_compiled_add, slots, places, arrivals)
    add()
    return measure(partial(time_calls, lambda: None, add, segments), seconds)


def _add(slots: NDArray[np.uint16], places: NDArray[np.int64], new: NDArray[np.uint16]) -> None:
    for index in range(len(new)):
        slot, lanes = slots[places[index]], new[index]
        for lane in range(len(lanes)):
            slot[lane] += lanes[lane]


_compiled_add = numba.njit(_add)
