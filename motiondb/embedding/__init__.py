"""The learned embedding: a unit vector for the whole body and for each part, and the distance."""
