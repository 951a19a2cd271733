"""Learning, free of sockets: PPO on Gymnasium envs. torch is imported only if a model needs it."""

from olaf_workers.learning.evaluation import Evaluator, evaluate
from olaf_workers.learning.export import export_policy
from olaf_workers.learning.learner import Learner, Lesson, make_learner
from olaf_workers.learning.preparation import initial_model, model_shape, resolve
from olaf_workers.learning.video import record_video

__all__ = [
    "Evaluator",
    "Learner",
    "Lesson",
    "evaluate",
    "export_policy",
    "initial_model",
    "make_learner",
    "model_shape",
    "record_video",
    "resolve",
]
