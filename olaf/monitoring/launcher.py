"""`olaf train --metrics`, whose own process is the judge."""

from contextlib import ExitStack
from dataclasses import dataclass

from olaf.launch.environment import ANY_PORT, METRICS, setting
from olaf.launch.launcher import Launcher, Roles
from olaf.monitoring import targets
from olaf.monitoring.judge import JudgeFigures
from olaf.stored.run_folder import RunFolder
from olaf_core.experiment import Experiment
from olaf_core.plan import Plan
from olaf_core.sites import Sites


@dataclass(frozen=True)
class MonitoredLauncher:
    """Every role serves on a free port, which is named in the run's folder."""

    launcher: Launcher
    judge: JudgeFigures

    def sites(self, experiment: Experiment, stack: ExitStack) -> Sites:
        return self.launcher.sites(experiment, stack)

    def start(self, plan: Plan, folder: RunFolder, stack: ExitStack) -> Roles:
        targets.withdraw_all(folder.path)
        stack.callback(targets.withdraw_all, folder.path)
        self.judge.serve(ANY_PORT, folder, stack)
        stack.enter_context(setting({METRICS: ANY_PORT}))
        return self.judge.between(self.launcher.start(plan, folder, stack))
