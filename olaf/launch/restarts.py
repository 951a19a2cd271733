"""Which lost roles are started again, and how often, under any launcher."""

import logging
from collections import defaultdict

from olaf.launch.role import Role

MAX_RESTARTS = 5
_WINDOW_S = 600
log = logging.getLogger(__name__)


class Restarts:
    """For roles that were killed or whose machine was lost. One that failed would fail again."""

    def __init__(self) -> None:
        self._times_s: dict[str, list[float]] = defaultdict(list)

    def grant(self, role: Role, fate: str, now_s: float) -> bool:
        """Warns if it does. `fate` is such as "was killed by SIGKILL"."""
        recent_s = [at_s for at_s in self._times_s[role.name] if now_s - at_s < _WINDOW_S]
        if role.kind == "other" or len(recent_s) >= MAX_RESTARTS:
            return False
        self._times_s[role.name] = [*recent_s, now_s]
        log.warning("%s %s; starting it again", role.title, fate)
        return True
