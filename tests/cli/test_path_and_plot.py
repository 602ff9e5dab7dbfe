import json
from pathlib import Path

import pytest

from rampmip import verify
from rampmip.cli import main
from rampmip.cli.path import command

ROWS = "x,z,label\n-2,0,no\n-1,0,no\n1,0,yes\n2,0,yes\n9,0,no\n"


@pytest.fixture
def rampmip(tmp_path, monkeypatch, capfd):
    """Runs a command beside line.csv and its result, and gives the exit code and the output."""

    def run_command(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code, *capfd.readouterr()

    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text(ROWS)
    Path("other.csv").write_text(ROWS + "5,0,no\n")
    run_command("solve line.csv --threads 1 -o result.json")
    return run_command


def test_a_path_as_json_and_as_a_figure(rampmip):
    code, out, _ = rampmip("path line.csv --Cs 2:8:3 --threads 1 --json -o p.json --plot p.pdf")
    document = json.loads(out)
    assert (code, document["values"]) == (0, pytest.approx([2, 4, 8]))
    assert [point["objective"] for point in document["points"]] == pytest.approx([2.5, 4.5, 8.5])
    assert json.loads(Path("p.json").read_text()) == document
    assert Path("p.pdf").read_bytes().startswith(b"%PDF")


def test_a_path_as_a_table_with_bounds_that_the_default_radius_cannot_meet(rampmip):
    code, out, _ = rampmip("path line.csv --radii 4,2 --lower x=1.5 --threads 1")
    rows = [line.split() for line in out.splitlines()[1:]]
    assert (code, [row[:2] for row in rows]) == (0, [["4", "optimal"], ["2", "optimal"]])
    assert [float(row[3]) for row in rows] == pytest.approx([0.2, 0.2])


def test_path_keeps_a_certificate_even_for_a_point_that_its_neighbours_prove(rampmip):
    assert rampmip("path line.csv --Cs 2,4,8 --threads 1 --certificates proofs")[0] == 0
    bounds = [verify(f"proofs/C={C}.proof", "line.csv").lower_bound for C in (2, 4, 8)]
    assert bounds == pytest.approx([2.5, 4.5, 8.5], rel=1e-5)


def test_path_names_the_smallest_value_of_least_cross_validated_error(rampmip):
    """A ball of radius 0.001 gives the majority class; radii 2 and 4 separate the classes."""
    Path("split.csv").write_text("x,y\n" + "-1,a\n" * 6 + "1,b\n" * 2)
    code, out, _ = rampmip("path split.csv --radii 4,0.001,2 --folds 2 --threads 1 -o p.json")
    assert (code, out.splitlines()[-1]) == (0, "Best radius by 2-fold cross-validation: 2")
    assert json.loads(Path("p.json").read_text())["cross_validation"]["mean_errors"] == [0, 0.25, 0]


def test_path_saves_before_it_prints(rampmip, monkeypatch):
    def raise_broken_pipe(*_):
        raise BrokenPipeError

    monkeypatch.setattr("click.echo", raise_broken_pipe)
    with pytest.raises(BrokenPipeError):
        command.callback(
            **command.make_context(
                "path", ["line.csv", "--Cs=2", "-o", "p.json", "--json", "--plot", "p.pdf"]
            ).params
        )
    assert json.loads(Path("p.json").read_text())["points"][0]["objective"] == pytest.approx(2.5)
    assert Path("p.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    "arguments",
    ["result.json line.csv", "result.json", "--losses", "result.json line.csv --compare-losses"],
)
def test_plot_writes_a_figure(rampmip, arguments):
    assert rampmip(f"plot {arguments} -o figure.pdf") == (0, "", "")
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


def test_plot_reads_the_file_as_the_solve_did(rampmip):
    rampmip("solve line.csv --standardize --positive no --loss hard-margin --C 3 -o hard.json")
    assert rampmip("plot hard.json line.csv --view boundary -o figure.pdf") == (0, "", "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("path line.csv", "--radii or --Cs"),
        ("path line.csv --radii 1,2 --C 1", "neither"),
        ("path line.csv --radii 1:2", "LOW:HIGH:COUNT"),
        ("path line.csv --Cs 0:2:3", "C must be a positive"),
        ("path line.csv --Cs 1:2:99999", "1,000 points"),
        ("path line.csv --Cs 1 -o line.csv", "already uses"),
        ("path line.csv --Cs 1 --plot p.txt", ".png or .pdf"),
        ("path line.csv --Cs 1 --folds 3", "smaller class's 2 rows"),
        ("path line.csv --Cs 1 --engine mip --certificates proofs", "engine"),
        ("plot result.json --compare-losses -o f.png", "RESULT and FILE"),
        ("plot -o f.png", "either"),
        ("plot line.csv -o f.png", "not a rampmip result"),
        ("plot result.json other.csv -o f.png", "does not hold the data"),
        ("plot result.json --view margins -o f.png", "need the training data"),
        ("plot result.json --view side -o f.png", "view must be one of"),
    ],
)
def test_bad_input_gets_one_line(rampmip, line, message):
    code, out, err = rampmip(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
