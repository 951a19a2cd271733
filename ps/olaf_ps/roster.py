"""The workers that have joined: their numbers and addresses, who has left, and who is shut out."""

import itertools
import logging
import socket

from olaf_core.checkpoint import Checkpoint
from olaf_core.experiment.job import MAX_WORKERS
from olaf_core.model import Moments
from olaf_core.plan import JobPlan
from olaf_core.sites import Address
from olaf_core.status import Member, ShutOut
from olaf_core.timing import Timing
from olaf_core.wire.layouts import Message
from olaf_ps.lives import Lives

OTHER_MODEL = "another model's shape"
_SHUT_OUT_KEPT = 256
log = logging.getLogger(__name__)

_Place = tuple[int, str, int]


class Roster:
    def __init__(self, job: JobPlan, start: Checkpoint) -> None:
        self._job = job
        self._joined_us: dict[int, int] = {}
        self._away: dict[int, Member] = {}  # Of the plan's workers, which may return unannounced.
        self._shut_out: dict[_Place, tuple[Member, str]] = {}
        self._tend_at_us = 0
        self.timing = Timing.of(job)
        """Its periods stretch as workers join."""
        self.lives = Lives(start, self.timing.quiet_us)
        self.members: dict[int, Member] = {}
        self.joins: dict[int, Message] = {}
        self.barred_numbers: set[int] = set()
        """The numbers whose last holders are shut out, though a switch may still admit them."""
        self.named_us: dict[int, int] = {}
        """When a segment last named each worker."""

    @property
    def expected(self) -> int:
        """How many workers the plan lists, or have joined if that is more."""
        return max(self._job.workers, len(self.members))

    def join(self, join: Message, now_us: int) -> int | None:
        """The worker's number, or None if none is left. Asking again gives the same one."""
        member = self._member(join)
        self._shut_out.pop(_place(member), None)
        number = self._number_for(member)
        if number is None:
            return None
        before = self.members.pop(number, None)  # The newest comes last, and so wins its address.
        seat = before.seat if before and before.cluster == join.cluster else 0
        if number > self._job.workers and not seat:
            taken = {m.seat for m in self.members.values() if m.cluster == join.cluster}
            seat = next(seat for seat in itertools.count(1) if seat not in taken)
        self.members[number] = member.model_copy(update={"number": number, "seat": seat})
        self.joins[number], self._joined_us[number] = join, now_us
        self._away.pop(number, None)
        self.barred_numbers.discard(number)
        self.timing = Timing.of(self._job, len(self.members))
        return number

    def hear(self, number: int, now_us: int) -> None:
        if member := self._away.pop(number, None):
            self.members[number], self._joined_us[number] = member, now_us

    def tend(self, now_us: int) -> None:
        """Forgets the workers that have long been silent."""
        if now_us < self._tend_at_us:
            return
        self._tend_at_us, reported_us = now_us + self.timing.quiet_us, self.lives.heard_us()
        for number in {*self.members, *reported_us}:
            times_us = (reported_us, self._joined_us, self.named_us)
            if now_us - max(each.get(number, 0) for each in times_us) > self.timing.forget_us:
                log.info("worker %d has fallen silent, and is forgotten", number)
                if (member := self._remove(number)) and number <= self._job.workers:
                    self._away[number] = member

    def shut_out(self, number: int, reason: str) -> None:
        if member := self._remove(number):
            self.barred_numbers.add(number)
            self._bar(member, reason)

    def refuse_model(self, join: Message) -> None:
        """It bars the address and not the number, which may be an honest worker's."""
        if _place(member := self._member(join)) not in self._shut_out:
            self._bar(member, OTHER_MODEL)

    def bars(self, join: Message) -> bool:
        """One that came with another model may come back with the right one."""
        barred = self._shut_out.get(_place(self._member(join)))
        return barred is not None and barred[1] != OTHER_MODEL

    def moments(self) -> Moments:
        return self.lives.moments()

    def listed(self) -> list[Member]:
        """For the controller: whom to admit, and whom not to."""
        return [*(member for member, _ in self._shut_out.values()), *self.members.values()]

    def offenders(self) -> tuple[ShutOut, ...]:
        return tuple(
            ShutOut(number=m.number, cluster=m.cluster, address=_text(m), reason=reason)
            for m, reason in self._shut_out.values()
        )

    def _number_for(self, member: Member) -> int | None:
        """One that the plan does not list may have gone to another worker in the meantime."""
        holder = self.members.get(member.number)
        is_taken = holder is not None and _place(holder) != _place(member)
        if 0 < member.number <= (self._job.workers if is_taken else MAX_WORKERS):
            return member.number
        known = (number for number, m in self.members.items() if _place(m) == _place(member))
        free = (n for n in range(self._job.workers + 1, MAX_WORKERS + 1) if n not in self.members)
        return next(known, None) or next(free, None)

    def _member(self, join: Message) -> Member:
        mac, ip = join.mac.hex(":"), socket.inet_ntoa(join.ip)
        return Member(
            job=self._job.number,
            cluster=join.cluster,
            number=join.worker,
            switch_id=join.switch_id,
            port=join.port,
            address=Address(ip=ip, udp_port=join.udp_port, mac=mac),
        )

    def _remove(self, number: int) -> Member | None:
        self.lives.leave(number)
        self.joins.pop(number, None)
        return self.members.pop(number, None)

    def _bar(self, member: Member, reason: str) -> None:
        log.warning("worker %d at %s is shut out for %s", member.number, _text(member), reason)
        self._shut_out[_place(member)] = member.model_copy(update={"is_shut_out": True}), reason
        if len(self._shut_out) > _SHUT_OUT_KEPT:
            del self._shut_out[next(iter(self._shut_out))]


def _place(member: Member) -> _Place:
    return member.switch_id, *member.address.socket


def _text(member: Member) -> str:
    return "{}:{}".format(*member.address.socket)
