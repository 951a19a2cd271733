"""The launcher that `--launcher` and `--address` name."""

from importlib.util import find_spec

from olaf.launch.launcher import Launcher, LocalLauncher
from olaf_core.errors import InputError, suggest

_NAMES = ("local", "ray")


def chosen_launcher(name: str, address: str | None) -> Launcher:
    if name not in _NAMES:
        raise InputError(f"no launcher is named '{name}'; {suggest(name, _NAMES)}")
    if name == "local":
        if address is not None:
            raise InputError("an address is that of a Ray cluster; add --launcher ray")
        return LocalLauncher()
    if find_spec("ray") is None:
        raise InputError("the launcher needs Ray; install it with: pip install 'olaf-rl[ray]'")
    from olaf.launch.ray.launcher import RayLauncher

    return RayLauncher(address)
