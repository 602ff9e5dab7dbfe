"""Certificates for a feature budget, which have one part for each family of features."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import rampmip
from rampmip.certificate import checker

FIXTURES = Path(__file__).parents[1] / "fixtures"
CERTIFICATE = FIXTURES / "certificate_v2_parts.proof"


def read_certificate():
    """Return the first line, the header, the data, and each part's header and blocks."""
    with CERTIFICATE.open("rb") as file:
        magic, header, parts = file.readline(), json.loads(file.readline()), []
        data = file.read(8 * header["rows"] * (header["features"] + 2))
        while line := file.readline():
            parts.append([part := json.loads(line), file.read(part["bytes"])])
    return magic, header, data, parts


def check_contents(path, magic, header, data, parts):
    sections = [(header, data), *parts]
    path.write_bytes(magic + b"".join(json.dumps(a).encode() + b"\n" + b for a, b in sections))
    with path.open("rb") as file:
        return checker.check_certificate(file)


def test_stored_certificate_is_about_its_own_budget_only():
    data = FIXTURES / "checkpoint-v2-supports" / "data.csv"
    verification = rampmip.verify(CERTIFICATE, data)
    assert verification.gap < 1e-6
    assert "  at most 2 non-zero w_j" in verification.claim
    for other in (None, 3):
        rejection = rampmip.verify(CERTIFICATE, verification.problem.replace(max_features=other))
        assert rejection.reason == f"it is about other options: max_features is 2, not {other}"


def test_parts_may_be_in_any_order_but_none_may_be_missing(tmp_path):
    *claim, parts = read_certificate()
    assert check_contents(tmp_path / "proof", *claim, parts[::-1]).lower_bound > 0
    for index in range(len(parts)):
        with pytest.raises(checker.Rejected, match="the parts miss a set of features"):
            check_contents(tmp_path / "proof", *claim, parts[:index] + parts[index + 1 :])


@pytest.mark.parametrize(
    ("forge", "reason"),
    [
        (lambda header, _: header["problem"].update(max_features=3), "miss a set"),
        (lambda header, _: header["problem"].pop("max_features"), "miss a set"),
        (lambda header, _: header["problem"].update(max_features=1), "too many features"),
        (lambda header, _: header["problem"].update(max_features=2.0), "not an integer"),
        (lambda header, _: header["feature_order"].pop(), "invalid feature_order"),
        (lambda header, _: header["feature_order"].append(0), "invalid feature_order"),
        (lambda header, _: header["feature_order"].reverse(), "at leaf|too small"),
        (lambda _, parts: parts[0][0]["family"].reverse(), "invalid family"),
        (lambda _, parts: parts[0][0].update(family=[-1, 0, 5]), "invalid family"),
        (lambda _, parts: parts[0][0].update(family=[0]), "wrong length"),
        (lambda _, parts: parts[0][0].update(bytes=-50), "invalid size"),
        (lambda _, parts: parts[-1][0].update(bytes=10**6), "truncated"),
        (lambda _, parts: parts[0][0].update(radius=1.0), "wrong radius"),
    ],
)
def test_forgery_is_rejected(forge, reason, tmp_path):
    magic, header, data, parts = read_certificate()
    forge(header, parts)
    with pytest.raises(checker.Rejected, match=reason):
        check_contents(tmp_path / "proof", magic, header, data, parts)


def test_bound_above_the_optimum_is_rejected_in_one_part(tmp_path):
    magic, header, data, parts = read_certificate()
    header |= {"coef": [0.0] * header["features"], "lower_bound": header["lower_bound"] * 1.0001}
    with pytest.raises(checker.Rejected, match="does not prove the lower bound"):
        check_contents(tmp_path / "proof", magic, header, data, parts)


@pytest.mark.parametrize("free_count", range(6))
def test_accepted_families_contain_every_subset(free_count):
    rng, count, accepted_count = np.random.default_rng(free_count), 5, 0
    subsets = [set(each) for each in itertools.combinations(range(count), free_count)]
    candidates = [
        family
        for length in range(1, free_count + 2)
        for family in itertools.combinations(range(count + 1), length)
    ]
    for _ in range(300):
        families = {each for each in candidates if rng.random() < 0.5}
        try:
            checker.check_cover(families, count, free_count)
        except checker.Rejected:
            continue
        accepted_count += 1
        unions = [{*chosen, *range(first, count)} for *chosen, first in families]
        assert all(any(subset <= union for union in unions) for subset in subsets)
    assert 0 < accepted_count < 300
