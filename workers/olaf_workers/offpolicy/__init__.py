"""Learning from trajectories that generators played with an older model."""
