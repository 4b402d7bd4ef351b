"""Training of the motion embedding."""
