from types import SimpleNamespace

import pytest

import rampmip
from rampmip.errors import InputError
from rampmip.hardness import decision, planted_formula, random_formula, reduce_formula, round_trip

FORMULA = random_formula(5, 30, seed=0)
MINIMUM = FORMULA.compute_min_unsatisfied()


@pytest.mark.parametrize("seed", range(3))
def test_every_question_gets_the_true_answer(seed):
    formula = random_formula(4, 20, seed)
    minimum = formula.compute_min_unsatisfied()
    for at_most in range(-1, minimum + 2):
        outcome = round_trip(formula, at_most, threads=1)
        assert outcome.answer == ("yes" if minimum <= at_most else "no")
        assert (
            outcome.lower
            <= minimum
            <= outcome.unsatisfied
            == formula.count_unsatisfied(outcome.assignment)
        )


def test_without_a_question_the_minimum_is_decided():
    outcome = round_trip(FORMULA, threads=1)
    assert (outcome.lower, outcome.unsatisfied, outcome.answer) == (MINIMUM, MINIMUM, None)
    assert outcome.status == "settled"


def test_the_main_search_decides_what_the_initial_solve_leaves_open(monkeypatch):
    monkeypatch.setattr(decision, "INITIAL_WORK_LIMIT", 1e-9)
    for at_most, answer in ((MINIMUM - 1, "no"), (MINIMUM, "yes")):
        outcome = round_trip(FORMULA, at_most, threads=1)
        assert (outcome.answer, len(outcome.solves)) == (answer, 2)


def test_a_yes_does_not_wait_for_the_minimum():
    formula, _ = planted_formula(60, 240, unsatisfied=30)
    outcome = round_trip(formula, 90, node_limit=10**6, threads=1)
    assert (outcome.answer, len(outcome.solves)) == ("yes", 1)
    assert outcome.lower < outcome.unsatisfied


def test_a_limit_gives_the_answer_unknown():
    outcome = round_trip(FORMULA, MINIMUM - 1, node_limit=5, threads=1)
    assert (outcome.answer, outcome.status) == ("unknown", "node_limit")
    assert outcome.lower < MINIMUM <= outcome.unsatisfied


def test_a_no_is_backed_by_a_certificate(tmp_path):
    formula = random_formula(3, 12, seed=0)
    minimum = formula.compute_min_unsatisfied()
    outcome = round_trip(formula, minimum - 1, certificate=tmp_path / "proof", threads=1)
    assert (outcome.answer, outcome.verified, outcome.lower) == ("no", True, minimum)
    verdict = rampmip.verify(tmp_path / "proof", reduce_formula(formula))
    assert verdict.lower_bound * 7 * 12 > 2 * 12 + minimum - 1


def test_a_rejected_certificate_gives_no_lower_bound(tmp_path, monkeypatch):
    verdict = SimpleNamespace(lower_bound=None, reason="a leaf is missing")
    monkeypatch.setitem(vars(decision), "verify", lambda *_: verdict)
    outcome = round_trip(random_formula(3, 12), 0, certificate=tmp_path / "proof", threads=1)
    assert (outcome.answer, outcome.verified, outcome.rejection) == (
        "unknown",
        False,
        verdict.reason,
    )


def test_the_gap_option_is_rejected():
    with pytest.raises(InputError, match="own gap"):
        round_trip(FORMULA, gap=0.1)
