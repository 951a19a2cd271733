"""From a file and flags to an experiment that has been checked and can run."""
