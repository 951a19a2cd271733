"""An experiment's topology as a Mininet network, which stays up between commands."""
