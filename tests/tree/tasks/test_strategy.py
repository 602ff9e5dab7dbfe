import rampmip
from tests.random_problems import create_noisy_problem


def test_integer_data_under_a_weak_penalty_restart_with_row_branching(tmp_path):
    """Rows tie at every scale, so spatial branching alone takes millions of nodes."""
    problem = create_noisy_problem(3)
    result = rampmip.solve(problem, threads=1, node_limit=300_000, certificate=tmp_path / "proof")
    assert result.status == "optimal"
    assert rampmip.verify(tmp_path / "proof", problem).valid
