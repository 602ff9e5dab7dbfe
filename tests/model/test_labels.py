import numpy as np
import pandas as pd
import pytest

from rampmip import InputError
from rampmip.model.labels import encode_labels


@pytest.mark.parametrize(
    "classes", [(0, 1), (-1.0, 1.0), (False, True), ("9", "10"), ("cat", "dog"), ("1", "nan")]
)
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
def test_greater_label_is_positive(classes, container):
    signs, actual_classes = encode_labels(container([classes[1], classes[0], classes[1]]), 3)
    assert (signs.tolist(), actual_classes) == ([1, -1, 1], classes)
    assert type(actual_classes[0]) is type(classes[0])


def test_positive_selects_class():
    signs, classes = encode_labels(["cat", "dog"], 2, positive="cat")
    assert (signs.tolist(), classes) == ([1, -1], ("dog", "cat"))
    with pytest.raises(InputError, match="'cow' is neither"):
        encode_labels(["cat", "dog"], 2, positive="cow")


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 1, 1], "only one class"),
        ([1, 2, 3], "3 classes"),
        ([0, 1], "X has 3 rows"),
        (np.array([0, 1, np.nan]), "missing"),
        (["a", "a", np.nan], "missing"),
        (pd.array(["a", "b", pd.NA]), "missing"),
        ([0, 1, [1, 2]], "one number or one string"),
    ],
)
def test_invalid_labels_raise_input_error(y, message):
    with pytest.raises(InputError, match=message):
        encode_labels(y, 3)
