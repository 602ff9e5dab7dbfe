import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rampmip import InputError
from rampmip.model import validation

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, True, "1", None, 1e-60, 10**400])
def test_require_positive_number_rejects_invalid_values(value):
    with pytest.raises(InputError, match="radius must"):
        validation.require_positive_number("radius", value)


def test_numpy_scalars_are_accepted():
    assert validation.require_positive_number("radius", np.float32(0.5)) == 0.5
    assert validation.require_positive_integer("threads", np.int8(2)) == 2


@pytest.mark.parametrize("container", [list, np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_feature_matrix_is_contiguous_float64(container):
    matrix, _ = validation.to_feature_matrix(container([[1, 0], [0, 2]]), None)
    assert matrix.tolist() == [[1, 0], [0, 2]]
    assert matrix.dtype == float and matrix.flags.c_contiguous


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [3, np.nan]}), "row 2, column 'b' is nan"),
        ([[1e51]], "row 1, column 'x1'"),
        ([[10**400]], "real numbers"),
        ([["tall"]], "real numbers"),
        ([[1j]], "complex"),
        ([[1, 2], [3]], "real numbers"),
        (np.ma.masked_equal([[1, -99]], -99), "masked"),
        ([1, 2], "at least one column"),
        (sparse.coo_array([1, 2]), "at least one column"),
        (sparse.coo_array((10**6, 10**3)), "1,000,000,000 cells"),
        (np.zeros((1, 2001)), "the limit is 2,000"),
    ],
)
def test_invalid_matrices_raise_input_error(X, message):
    with pytest.raises(InputError, match=message):
        validation.to_feature_matrix(X, None)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "row 2"), ([np.nan, 1], "row 1"), ([0, 0], "weight is zero"), ([1], "2 rows")],
)
def test_invalid_weights_raise_input_error(weights, message):
    with pytest.raises(InputError, match=message):
        validation.to_row_weights(weights, 2)


@pytest.mark.parametrize(
    ("bound", "expected"), [(None, [-np.inf] * 2), (0, [0, 0]), ([None, 1], [-np.inf, 1])]
)
def test_coefficient_bounds_are_broadcast(bound, expected):
    assert validation.to_coefficient_bounds("lower", bound, 2, -np.inf).tolist() == expected


@pytest.mark.parametrize("bound", [[0], np.inf, [0, np.nan], [0, [1, 2]]])
def test_invalid_coefficient_bounds_raise_input_error(bound):
    with pytest.raises(InputError, match="lower"):
        validation.to_coefficient_bounds("lower", bound, 2, -np.inf)
