"""An experiment's topology as a Mininet network, which stays up between commands."""

from pathlib import Path

DEFAULT_FOLDER = Path("runs/network")
