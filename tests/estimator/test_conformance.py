"""scikit-learn's own conformance checks, with no expected failures."""

import pytest
from sklearn.utils.estimator_checks import check_classifiers_train, parametrize_with_checks

from rampmip import RampLossClassifier


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([RampLossClassifier(), RampLossClassifier(C=1.0, work_limit=0.05)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


class ClassifierWithoutPoorScoreTag(RampLossClassifier):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = False
        return tags


def test_the_defaults_reach_the_training_accuracy_that_scikit_learn_expects():
    check_classifiers_train("RampLossClassifier", ClassifierWithoutPoorScoreTag())
