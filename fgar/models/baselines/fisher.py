"""Improved dense trajectories with Fisher vectors and a linear SVM (Wang and Schmid, 2013)."""

from fgar.models.model import Model


class FisherTrajectories(Model):
    """The default `Model`, with the descriptors and encoding that `Settings` fixes for it."""
