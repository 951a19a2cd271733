"""Wall time to the reward threshold, beside Stable-Baselines3's PPO. See docs/speed.md."""
