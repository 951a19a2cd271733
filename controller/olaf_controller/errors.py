"""What can go wrong between a controller and a switch. Each message names the switch's address."""

from olaf_core.errors import RunError


class SwitchUnreachableError(RunError, ConnectionError):
    """No answer, or none from the program that was asked about. It may pass."""


class NoProgramError(SwitchUnreachableError):
    """The switch answers, but it is blank or runs another program."""


class TlsMismatchError(SwitchUnreachableError):
    """Its port is open, but the two ends do not accept each other's credentials, or lack of any."""


class NotPrimaryError(RunError):
    """Another client took the switch over in the middle of our turn."""


class OtherRunError(RunError):
    """The switch at the plan's address was installed for another run."""


class RefusedError(RunError):
    """The switch understood, and said no. Asking again will not help."""
