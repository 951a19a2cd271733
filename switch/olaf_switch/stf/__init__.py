"""Runs p4c's STF packet tests on the embedded switch."""

from olaf_switch.stf.commands import Script, StfError
from olaf_switch.stf.outcome import Outcome, Remark
from olaf_switch.stf.parser import parse_script, read_script
from olaf_switch.stf.runner import run_script

__all__ = ["Outcome", "Remark", "Script", "StfError", "parse_script", "read_script", "run_script"]
