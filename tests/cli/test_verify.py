"""`rampmip verify` and `rampmip checker`."""

import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rampmip
from rampmip.cli import main
from tests.forging import create_three_node_proof

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = "x,z,c,label\n-2,0,1,no\n-1,3,2,no\n1,1,1,yes\n2,0,3,yes\n9,2,1,no\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    def run_line(line):
        with pytest.raises(SystemExit) as raised:
            main(line.split())
        return raised.value.code or 0, "".join(capfd.readouterr())

    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(ROWS)
    return run_line


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "y: the last column"),
        ("--separator , --decimal .", "separator ',', decimal '.'"),
        ("--standardize", "standardised"),
        ("--standardize --no-intercept", "scaled but not centred"),
        ("--robust-scale", "robustly scaled"),
        ("--drop z", "left out: 1 column by --drop or --columns: 'z'"),
        ("--weight 3", "c: column 'c'"),
        ("--weight c", "c: column 'c'"),
        ("--class-weight balanced", "balanced classes"),
        ("--standardize --weight c --class-weight balanced --C 2", "'c', with balanced"),
    ],
)
def test_verify_reads_the_file_as_it_was_solved(flags, expected, run):
    assert run(f"solve data.csv --threads 1 --certificate a.proof {flags}")[0] == 0
    code, output = run("verify a.proof data.csv --json")
    result = json.loads(output)
    assert (code, result["valid"], result["reason"]) == (0, True, None)
    assert result["lower_bound"] == pytest.approx(result["objective"], rel=2e-6, abs=1e-9)
    assert expected in "\n".join(result["data"])
    assert "verified exactly" in run("verify a.proof data.csv")[1]


def test_verify_prints_the_preparation_of_a_table(run):
    rows = ["1,red,a", "2,blue,b", ",red,b", "3,red,c", "0.5,blue,a", "4,red,b"]
    Path("data.csv").write_text("\n".join(["x,colour,label", *rows]))
    flags = "--one-hot --drop-incomplete --positive a --negative b"
    assert run(f"solve data.csv --threads 1 --certificate a.proof {flags}")[0] == 0
    code, output = run("verify a.proof data.csv")
    assert code == 0
    for expected in ("one-hot: 'colour'", "'b' as -1", "other classes: 5", "missing value: 4"):
        assert expected in output
    Path("data.csv").write_text("\n".join(["x,colour,label", *rows[::-1]]))
    assert run("verify a.proof data.csv")[0] == 0


def test_a_weight_column_given_as_the_integer_0_is_printed(run):
    Path("data.csv").write_text(ROWS.replace(",c,", ",0,"))
    problem = rampmip.read_problem("data.csv", header=True, weight=0)
    rampmip.solve(problem, certificate="a.proof", threads=1)
    assert "c: column '0'" in run("verify a.proof data.csv")[1]


@pytest.mark.parametrize(("lower_bound", "gap"), [(0.5, 0), (0.125, 75)])
def test_the_gap_is_stated(lower_bound, gap, run):
    Path("data.csv").write_text("x,label\n1,-1\n1,1\n")
    Path("a.proof").write_bytes(
        bytes(create_three_node_proof().with_header(lower_bound=lower_bound))
    )
    code, output = run("verify a.proof data.csv")
    assert code == 0
    assert f"in [{lower_bound}, 0.5], gap {gap}%" in output
    assert ("does not prove that the predictor is optimal" in output) == (gap > 0)
    assert json.loads(run("verify a.proof data.csv --json")[1])["gap"] == gap / 100


def test_exit_codes_for_other_data_and_for_bad_input(run):
    run("solve data.csv --threads 1 --certificate a.proof")
    Path("other.csv").write_text(ROWS.replace("9", "8"))
    code, output = run("verify a.proof other.csv --json")
    result = json.loads(output)
    assert (code, result["valid"], result["lower_bound"]) == (4, False, None)
    assert run("verify data.csv data.csv")[0] == 4
    assert run("verify absent.proof data.csv")[0] == run("verify a.proof absent.csv")[0] == 2
    assert run("solve data.csv --engine mip --certificate b.proof")[0] == 2


@pytest.mark.parametrize("python", [sys.executable, "python3.11"], ids=["current", "3.11"])
def test_the_checker_needs_only_the_standard_library(python, run):
    if shutil.which(python) is None:
        pytest.skip(f"{python} is not installed")
    assert run("checker -o copy.txt")[0] == 0
    nodes = list(ast.walk(ast.parse(Path("copy.txt").read_text(), feature_version=(3, 11))))
    modules = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.split(".")[0] for name in modules} <= sys.stdlib_module_names

    run("solve data.csv --threads 1 --certificate a.proof")
    false = create_three_node_proof().with_header(coef=[0.0], lower_bound=0.75)
    Path("false.proof").write_bytes(bytes(false))
    for certificate, expected_code, expected_text in (
        (FIXTURES / "certificate_v1.proof", 0, "Verified exactly"),
        ("a.proof", 0, "Verified exactly"),
        ("false.proof", 4, "Rejected"),
        ("absent.proof", 2, "absent.proof"),
    ):
        # These flags hide every installed package, and PYTHONPATH.
        command = [python, "-I", "-S", "copy.txt", certificate]
        process = subprocess.run(command, capture_output=True, text=True)
        assert process.returncode == expected_code
        assert expected_text in process.stdout + process.stderr
