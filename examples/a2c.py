"""A2C on CartPole, as an ordinary torch loop whose gradients go through the switch.

python examples/a2c.py [RUN_FOLDER]
"""

import multiprocessing
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import gymnasium as gym
import torch
from torch import Tensor, nn

import olaf

ENVS, STEPS, GAMMA, REWARD_SCALE = 8, 16, 0.98, 0.05


class ActorCritic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.actor = nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 2))
        self.critic = nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 1), nn.Flatten(-2))
        self.register_buffer("scale", torch.tensor([1.0, 1.0, 10.0, 1.0]))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(observations * self.scale), self.critic(observations * self.scale)


def a2c_loss(net: ActorCritic, seen: list[Tensor], steps: list[list[Tensor]]) -> Tensor:
    actions, rewards, terminated, truncated = map(torch.stack, zip(*steps, strict=True))
    logits, values = net(torch.stack(seen))
    returns, future = torch.empty(STEPS, ENVS), values[-1].detach()
    for t in reversed(range(STEPS)):
        future = torch.where(truncated[t], values[t + 1].detach(), future) * ~terminated[t]
        returns[t] = future = REWARD_SCALE * rewards[t] + GAMMA * future
    advantages = returns - values[:-1]
    log_probs = torch.distributions.Categorical(logits=logits[:-1]).log_prob(actions)
    losses = -log_probs * advantages.detach() + 0.5 * advantages.square()
    # The step after an episode's end only resets its env, and teaches nothing.
    return losses[rewards > 0].mean()


def work(folder: Path, seed: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("CartPole-v1", ENVS))
    net, seen = ActorCritic(), [torch.tensor(envs.reset(seed=seed)[0])]
    recent: deque[float] = deque(maxlen=20)
    with suppress(KeyboardInterrupt), olaf.join(folder, net) as worker:
        while worker.pull():  # The newest weights, until the run is over.
            seen, steps = seen[-1:], []
            for _ in range(STEPS):
                with torch.no_grad():
                    actions = net.actor(seen[-1] * net.scale).softmax(-1).multinomial(1)[:, 0]
                observations, *outcome, info = envs.step(actions.numpy())
                seen.append(torch.tensor(observations))
                steps.append([actions, *map(torch.tensor, outcome)])
                if "episode" in info:
                    recent.extend(info["episode"]["r"][info["_episode"]])
            a2c_loss(net, seen, steps).backward()
            worker.push(reward=fmean(recent) if recent else None, env_steps=ENVS * STEPS)


if __name__ == "__main__":
    torch.manual_seed(0)
    net = ActorCritic()
    with olaf.serve(
        net,
        out=sys.argv[1] if sys.argv[1:] else None,
        target_reward=400,
        max_steps=2_000_000,
        server={"learning_rate": 0.003},
        topology={"bottleneck": "1mbit", "delay": "2ms"},
        callbacks=[olaf.ProgressView()],
    ) as run:
        # This process is one worker. Any number of others can join, by the run's folder.
        multiprocessing.get_context("spawn").Process(target=work, args=(run.folder, 2)).start()
        work(run.folder, 1)
    summary = run.wait()
    olaf.load(run.folder, net)
    torch.save(net.state_dict(), run.folder / "a2c.pt")
    print(f"reward {summary.eval_reward} after {summary.env_steps:,} steps; see {run.folder}")
