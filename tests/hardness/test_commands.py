import json
import re
from pathlib import Path

import pytest

from rampmip.cli import main
from rampmip.hardness import read_dimacs
from rampmip.model.regulariser import NORMS

# Every assignment fails exactly one of the first four clauses, and x3 can satisfy the rest.
FORMULA = "p cnf 3 6\n1 2 0\n1 -2 0\n-1 2 0\n-1 -2 0\n3 0\n-1 3 0\n"


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("f.cnf").write_text(FORMULA)
    Path("triangle.txt").write_text("5 6 1\n6 7 1\n7 5 2\n")

    def run_command(line, code=0):
        with pytest.raises(SystemExit) as exit_info:
            main(line.split())
        out, err = capsys.readouterr()
        assert exit_info.value.code == code, err
        return json.loads(out) if "--json" in line else out + err

    return run_command


@pytest.mark.parametrize("norm", NORMS)
def test_reduce_gives_the_file_and_the_flags_that_solve_needs(run_command, norm):
    reduced = run_command(f"hardness reduce f.cnf --output data.csv --norm {norm} --json")
    assert (reduced["rows"], reduced["features"], reduced["loss_offset"]) == (42, 4, 12)
    result = run_command(f"solve data.csv {' '.join(reduced['options'])} --threads 1 --json")
    assert result["objective"] * 42 == pytest.approx(13, abs=1e-4)


def test_reduce_prints_the_command_to_run_next(run_command):
    text = run_command("hardness reduce triangle.txt --graph -o data.csv --norm linf")
    assert "rampmip solve data.csv --norm linf --radius 3.0 --no-intercept" in text
    assert "56 * objective - 16" in text


@pytest.mark.parametrize(("at_most", "answer"), [(0, "no"), (1, "yes")])
def test_solve_answers_the_question(run_command, at_most, answer):
    report = run_command(f"hardness solve f.cnf --at-most {at_most} --threads 1 --json")
    assert (report["answer"], report["status"], report["verified"]) == (answer, "settled", False)
    assert (
        read_dimacs("f.cnf").count_unsatisfied(report["assignment"]) == report["unsatisfied"] == 1
    )


def test_a_limit_gives_unknown_and_exit_code_3(run_command):
    text = run_command("hardness solve f.cnf --at-most 0 --node-limit 1 --threads 1", code=3)
    assert "at most 0 unsatisfied? unknown" in text


def test_a_referee_can_check_a_no_against_the_reduced_file(run_command):
    text = run_command("hardness solve f.cnf --at-most 0 --certificate no.proof --threads 1")
    assert "at least 1, verified exactly" in text
    run_command("hardness reduce f.cnf --output data.csv")
    assert run_command("verify no.proof data.csv --json")["lower_bound"] * 42 > 12


def test_max_cut_cuts_the_heavy_edge(run_command):
    report = run_command("hardness max-cut triangle.txt --threads 1 --json")
    assert report["largest_cut"] == [3, 3]
    assert 5 in report["sides"][0] and 7 in report["sides"][1]
    for at_least, answer in ((3, "yes"), (4, "no"), (9, "no")):
        text = run_command(f"hardness max-cut triangle.txt --at-least {at_least} --threads 1")
        assert f"at least {at_least}? {answer}" in text


def test_max_cut_takes_the_size_line_flag(run_command):
    Path("path.txt").write_text("4 2\n1 2\n2 3\n")
    assert "--size-line" in run_command("hardness max-cut path.txt", code=2)
    assert run_command("hardness max-cut path.txt --size-line --json")["cut"] == 2
    assert run_command("hardness max-cut path.txt --no-size-line --json")["cut"] == 3


def test_generate_writes_formulas_that_the_round_trip_reads(run_command):
    run_command("hardness generate --variables 4 --seed 3 -o random.cnf")
    assert len(read_dimacs("random.cnf")) == 16
    run_command("hardness generate --variables 4 --clauses 30 --planted 0 -o planted.cnf")
    assert run_command("hardness solve planted.cnf --threads 1 --json")["least_unsatisfied"] == [
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reduce f.cnf -o f.cnf", "already uses that file"),
        ("reduce triangle.txt -o data.csv", "expected 'p cnf"),
        ("solve f.cnf --at-most -1", "--at-most"),
        ("solve f.cnf --engine mip --certificate proof", "gives no proof"),
        ("generate --variables 1 -o g.cnf", "at least 2 variables"),
    ],
)
def test_bad_input_gets_one_line(run_command, line, cause):
    text = run_command(f"hardness {line}", code=2)
    assert cause in text and text.count("\n") == 1
    assert Path("f.cnf").read_text() == FORMULA


def test_the_manuals_examples_run(run_command, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "hardness.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL))
    outputs = [run_command(line.removeprefix("rampmip ")) for line in blocks["sh"].splitlines()]
    assert "at most 0 unsatisfied? no" in outputs[3]
    exec(blocks["python"], {})
    assert capsys.readouterr().out.startswith("no ")
