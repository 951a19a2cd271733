"""The user's task, as a learner sees it: envs that take and give flat rows of floats."""
