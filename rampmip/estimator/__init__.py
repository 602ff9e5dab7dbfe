"""The solver as a scikit-learn classifier."""

from rampmip.estimator.classifier import RampLossClassifier

__all__ = ["RampLossClassifier"]
