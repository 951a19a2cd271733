"""`olaf role`, with epochs and sequence numbers that begin just below 2**32.

Once a file named `later` lies beside the plan, the clock has passed the wrap.
"""

import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from olaf.cli import main
from olaf_core.wire import serial
from olaf_workers import session
from olaf_workers.sender import Sender
from olaf_workers.totals import Totals


class LateSender(Sender):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._seq = 2**32 - 40


if __name__ == "__main__":
    tenths = 2**32 + (100 if Path(sys.argv[3]).with_name("later").exists() else -1)
    serial.time = SimpleNamespace(time_ns=lambda: tenths * 10**8)
    session.Sender, session.Totals = LateSender, partial(Totals, reports=2**32 - 5)
    main()
