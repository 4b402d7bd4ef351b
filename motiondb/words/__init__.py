"""Search by words, which match the clips' names, labels and metadata, and the movement itself."""

from motiondb.words.vocabulary import ACTIONS

__all__ = ["ACTIONS"]
