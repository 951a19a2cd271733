"""The embedded switch as a target, driven by direct calls."""

from contextlib import ExitStack

from olaf_core.program import CPU_PORT, LOOP_PORT, Program
from olaf_switch import Switch
from olaf_switch.p4runtime import P4RuntimeServer


class Embedded:
    """Starts blank. `address` serves P4Runtime, and `program` is what a controller should load."""

    def __init__(self, program=None):
        self.program = program or Program.at(None)
        self.address = "127.0.0.1:0"
        self._running = ExitStack()
        self.start()

    def start(self):
        self.switch = Switch(loop_ports=(LOOP_PORT,), cpu_port=CPU_PORT)
        server = self._running.enter_context(P4RuntimeServer(self.switch, self.address))
        self.address = server.address

    def close(self):
        self._running.close()

    def exchange(self, port, frame, now_us):
        """Runs a frame to completion, and returns each (port, frame) that leaves."""
        return self.switch.inject(port, frame, now_us)

    def exchange_all(self, arrivals):
        """Each (port, frame) in turn, at the time that `Bench.stamp` wrote into it."""
        timed = ((port, frame, int.from_bytes(frame[:6])) for port, frame in arrivals)
        return [left for arrival in timed for left in self.exchange(*arrival)]
