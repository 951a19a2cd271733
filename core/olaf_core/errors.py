"""The errors that a user sees as one line, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, flag or argument is wrong. The message names the cause and the fix."""


class RunError(RuntimeError):
    """A run cannot go on. The message names the part that failed."""


class JobFinishedError(RunError):
    """The server has told a worker that its job is done."""


class ShutOutError(RunError):
    """The server takes nothing more from this worker, which sent absurd values."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Finish a message about a mistyped `word` with the nearest choice, or with all of them."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"did you mean '{by_lower_case[nearest[0]]}'?"
    names = by_lower_case.values()
    is_ambiguous = any("," in name for name in names)
    return f"choose from {', '.join(map(repr, names) if is_ambiguous else names)}"
