"""Finds the user's code by `module:name`, and words its failures."""

import importlib
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from olaf_core.errors import InputError, suggest


def import_module(name: str) -> ModuleType:
    """Import an installed module, or one in the current directory."""
    # Last, so that a stray file there cannot stand in for a library.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"no module '{name}' is installed or in {here}; {_fix(name)}"
            ) from None
        raise InputError(f"importing '{name}' raised {describe(error)}") from error


def _fix(missing: str) -> str:
    nearby = sorted(path.stem for path in Path.cwd().glob("*.py"))
    return suggest(Path(missing).stem, nearby) if nearby else "run from the folder that holds it"


def find_callable(reference: str) -> Callable[..., Any]:
    """The class or function that `module:name` refers to."""
    module_name, _, name = reference.partition(":")
    if not module_name or not name:
        raise InputError(f"'{reference}' does not say where to look; write it as 'module:Name'")
    module = import_module(module_name)
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        names = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        fix = suggest(name, names) if names else "define it there"
        raise InputError(f"module '{module_name}' has no class or function '{name}'; {fix}")
    return found


def describe(error: BaseException) -> str:
    """An exception on one line, with the place that raised it."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    frames = traceback.extract_tb(error.__traceback__)[1:]  # The first is the one that caught it.
    if not frames or isinstance(error, SyntaxError):
        return text
    return f"{text} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
