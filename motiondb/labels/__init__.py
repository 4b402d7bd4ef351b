"""Class labels: dynemes, the classifiers on them, and the model's life in a store."""

DYNEMES = 91
"""The default number, at which the paper did best."""
