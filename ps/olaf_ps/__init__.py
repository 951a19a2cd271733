"""The parameter server: applies segments and publishes versions as patches."""
