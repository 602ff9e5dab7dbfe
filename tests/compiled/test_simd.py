import numpy as np
import pytest

from rampmip.compiled import jit, simd
from rampmip.compiled.simd import LANES


@pytest.fixture
def check_bounds(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(simd, "CHECK_BOUNDS", True)


def test_vector_load_and_store_raise_if_any_lane_is_out_of_range(check_bounds):
    @jit.entry
    def copy_vector(matrix, source, target):
        simd.store(matrix, target, simd.load(matrix, source))

    matrix = np.arange(4.0 * LANES).reshape(2, -1)
    copy_vector(matrix, (1, LANES), (0, 0))
    assert matrix[0, :LANES].tolist() == matrix[1, LANES:].tolist()
    for index in [(0, LANES + 1), (0, -1), (2, 0)]:
        for source, target in [(index, (0, 0)), ((0, 0), index)]:
            with pytest.raises(IndexError):
                copy_vector(matrix, source, target)


def test_compress_store_checks_only_the_elements_that_it_writes(check_bounds):
    @jit.entry
    def store_positive(values, out, index):
        vector = simd.load(values, 0)
        return simd.compress_store(out, index, vector, vector > 0.0)

    values, out = np.array([-1.0, 5, 0, 7, -2, -3, 9, 0]), np.zeros(4)
    assert store_positive(values, out, 1) == 3
    assert out.tolist() == [0, 5, 7, 9]
    assert store_positive(np.zeros(LANES), out, 4) == 0
    with pytest.raises(IndexError):
        store_positive(values, out, 2)


def test_store_scalar_checks_every_byte(check_bounds):
    @jit.entry
    def store_uint32(data, index):
        return simd.store_scalar(data, index, np.uint32(0x04030201))

    data = np.zeros(5, np.uint8)
    assert store_uint32(data, 1) == 4
    assert data.tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(IndexError):
        store_uint32(data, 2)
