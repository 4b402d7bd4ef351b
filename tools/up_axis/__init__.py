"""Training of the network that judges the up axis."""
