"""Your own algorithm: any torch training loop as the workers of a job."""
