"""`/metrics`, `/healthz` and `/readyz` for every role."""
