"""Class labels: dynemes, the classifiers on them, and the model's life in a store."""
