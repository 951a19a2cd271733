"""The experiment file: its schema, and how it is read and written."""

from olaf_core.experiment.files import read_experiment, to_toml
from olaf_core.experiment.job import Job
from olaf_core.experiment.schema import Experiment

__all__ = ["Experiment", "Job", "read_experiment", "to_toml"]
