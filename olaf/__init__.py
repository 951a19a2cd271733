"""The front door: the command line, and the launchers that start the roles."""
