"""The worker: learns from its envs, sends updates and follows the weights of the server."""
