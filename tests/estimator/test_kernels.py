"""The manual's recipe for kernel machines."""

import itertools

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from rampmip import RampLossClassifier

C, CAP, GAMMA = 3.0, 1.2, 2.0


def compute_kernel_objective(gram, y, uncapped):
    """The ramp objective of libsvm's fit to the rows `uncapped`."""
    svm = SVC(kernel="precomputed", C=C, tol=1e-9).fit(
        gram[np.ix_(uncapped, uncapped)], y[uncapped]
    )
    alpha = np.zeros(len(y))
    alpha[uncapped[svm.support_]] = svm.dual_coef_[0]
    losses = np.clip(1.0 - y * (gram @ alpha + svm.intercept_), 0.0, CAP)
    return alpha @ gram @ alpha / 2.0 + C * losses.sum()


def test_nystroem_gives_the_optimum_of_the_kernel_machine():
    X, labels = make_circles(8, noise=0.2, factor=0.3, random_state=0)
    y = 2 * labels - 1
    subsets = (np.flatnonzero(mask) for mask in itertools.product([0, 1], repeat=len(y)))
    gram = rbf_kernel(X, gamma=GAMMA)
    expected = min(compute_kernel_objective(gram, y, s) for s in subsets if len(set(y[s])) == 2)
    kernel = Nystroem(gamma=GAMMA, n_components=len(X), random_state=0)
    model = make_pipeline(kernel, RampLossClassifier(C=C, cap=CAP)).fit(X, y)[-1]
    assert (model.status_, model.objective_) == ("optimal", pytest.approx(expected, rel=1e-5))
