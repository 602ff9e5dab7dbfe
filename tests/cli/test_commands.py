"""solve, predict and score, as a user runs them."""

import csv
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import click
import pytest

import rampmip
from rampmip.cli import COMMANDS, group, main
from rampmip.cli.formatting import format_gap, format_interval
from rampmip.cli.problem_options import PROBLEM_FLAGS, SOLVE_FLAGS, get_solve_options
from rampmip.cli.progress import create_line_printer
from rampmip.cli.solve import command as solve_command
from rampmip.model.options import Options
from rampmip.model.result import Progress
from tests.brute_force import solve_by_enumeration

ROOT = Path(__file__).parents[2]
DATA = "Title\n[bold]a,b,label\n-3,1,no\n-2,0,no\n-1,2,no\n\n2,1,=yes\n3,0,=yes\n-9,1,=yes\n"
SOLVE = "solve data.csv --threads 1 --norm l1"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(DATA)

    def run_command(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return (stop.value.code, *capfd.readouterr())

    return run_command


def run_python(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run([sys.executable, *arguments], env=environment, text=True, **options)


def test_json_has_the_optimum_and_equals_the_saved_result(run):
    code, out, _ = run(f"{SOLVE} --C 2 --cap 2 --nonnegative b --json --output result.json")
    problem = rampmip.read_problem("data.csv", norm="l1", C=2, cap=2, lower=[None, 0])
    assert (code, json.loads(out)["status"]) == (0, "optimal")
    assert json.loads(out)["objective"] == pytest.approx(solve_by_enumeration(problem), rel=2e-6)
    assert out == Path("result.json").read_text()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_refuses_or_collects_a_second_value(name):
    command = group.get_command(None, name)
    for subcommand in getattr(command, "commands", {name: command}).values():
        for option in subcommand.params:
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                with pytest.raises(click.UsageError, match="takes one value"):
                    subcommand.make_context(name, [option.opts[0], "1", option.opts[0], "2"])


def test_the_report(run):
    code, out, _ = run(f"{SOLVE} --radius 20 --standardize")
    assert code == 0
    for expected in ("||w||_1 <= 20", "within floating-point tolerances", "0.166666667]", "83.33%"):
        assert expected in out
    for expected in (
        "[bold]a",
        "original units",
        "target column 'label'",
        "1 row above the table: 1",
    ):
        assert expected in out
    assert "verified" not in out and "constant" not in out


def test_a_constant_classifier_is_reported(run):
    Path("data.csv").write_text("x,label\n0,a\n0,a\n0,b\n")
    assert "constant classifier: it predicts 'a'" in run(SOLVE)[1]


def test_stopping_early_exits_with_3(run):
    code, out, _ = run(f"solve {ROOT}/instances/real/haberman.csv --threads 1 --node-limit 1")
    assert code == 3
    assert "stopped at the limit on nodes" in out


def test_write_errors_follow_the_result(run, monkeypatch):
    result = rampmip.solve(rampmip.read_problem("data.csv"), threads=1)
    failed = replace(result, write_errors=("cannot write proof: disk full",))
    monkeypatch.setattr("rampmip.solve", lambda *_, **__: failed)
    code, out, err = run(f"{SOLVE} --certificate proof")
    assert (code, err) == (2, "rampmip: cannot write proof: disk full\n")
    assert "Optimum" in out and "Proof" not in out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sovle", "sovle"),
        ("solve absent.csv", "absent.csv"),
        ("solve data.csv --raduis 1", "--raduis"),
        ("solve data.csv --radius -1", "radius must be"),
        ("solve data.csv --radius 1 --C 1", "not both"),
        ("solve data.csv --lower b=x", "--lower"),
        ("solve data.csv --C 1 --C 2", "--C takes one value, but was given 1 and 2"),
        ("solve data.csv --header --no-header", "--header/--no-header takes one value"),
        ("solve data.csv --lower b=1 --lower b=2", "'b' was given both 1 and 2"),
        ("score data.csv --coef b=1 --coef b=2", "'b' was given both 1 and 2"),
        ("bench --data data.csv --C 1 --C 2", "--C takes one value"),
        ("solve data.csv --standardize --robust-scale", "not both"),
        ("solve data.csv --threads 0", "threads must be"),
        ("solve data.csv --engine mip --certificate proof", "no proof"),
        ("solve data.csv --output absent/result.json", "cannot write absent/result.json"),
        ("solve data.csv --output ./data.csv", "already uses that file"),
        ("solve data.csv --outliers data.csv", "data.csv"),
        ("predict data.csv data.csv", "not a rampmip result"),
        ("score data.csv", "--coef"),
        ("score data.csv --coef 1,x", "--coef"),
    ],
)
def test_bad_input_gets_one_line(run, line, cause):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_predict_matches_columns_by_name_and_escapes_formulas(run):
    saved = json.loads(run(f"{SOLVE} --radius 20 --standardize --json -o result.json")[1])
    Path("new.csv").write_text("b;id;[bold]a\n1;@me;2,5\n\n1;-7;-2\n")
    assert run("predict result.json new.csv --keep id -o out.csv")[0] == 0
    out = run("predict result.json new.csv --keep id")[1]
    assert out == Path("out.csv").read_text()
    _, first, second = csv.reader(io.StringIO(out))
    assert (first[:3], second[:3]) == (["2", "'@me", "'=yes"], ["4", "-7", "no"])
    (a, b), intercept = saved["original_units"].values()
    assert float(first[3]) == pytest.approx(2.5 * a + b + intercept)
    Path("new.csv").write_text("b,c\n1,2\n")
    assert "no column '[bold]a'" in run("predict result.json new.csv")[2]


def test_predict_reads_only_the_chosen_columns(run):
    rows = ["1,red,-3,no", "1,blue,-2,no", "2,red,2,yes", "1,blue,4,yes"]
    Path("data.csv").write_text("\n".join(["noise,colour,size,label", *rows]))
    flags = "--radius 9 --one-hot --drop-incomplete --robust-scale --max-features 1"
    assert run(f"{SOLVE} {flags} -o result.json")[0] == 0
    (*_, size), intercept = rampmip.load_result("result.json").original_units
    for text in ("size\n-5\n7\n", "noise,colour,size\nNA,green,-5\n1,,7\n"):
        Path("new.csv").write_text(text)
        rows = list(csv.DictReader(io.StringIO(run("predict result.json new.csv")[1])))
        assert [row["prediction"] for row in rows] == ["no", "yes"]
        assert float(rows[1]["score"]) == pytest.approx(7 * size + intercept)


def test_report_names_the_classes_that_were_left_out(run):
    Path("data.csv").write_text("x,label\n0.5,ill\n-1,well\n2,Ill\n3,unknown\n")
    assert "labelled 'Ill', 'unknown'" in run(f"{SOLVE} --positive ill --negative well")[1]


def test_predict_fills_in_features_that_libsvm_leaves_out(run):
    Path("data.csv").write_text("1 1:2 3:1\n-1 1:-2\n")
    run(f"{SOLVE} -o result.json")
    Path("new").write_text("0 1:5\n0 1:-5\n")
    rows = csv.DictReader(io.StringIO(run("predict result.json new")[1]))
    assert [row["prediction"] for row in rows] == ["1", "-1"]
    Path("new").write_text("1:-5 3:1\n1:5\n")  # unlabelled
    rows = csv.DictReader(io.StringIO(run("predict result.json new")[1]))
    (a, _, c), b = rampmip.load_result("result.json").original_units
    assert [float(row["score"]) for row in rows] == pytest.approx([b - 5 * a + c, b + 5 * a])


def test_predict_refuses_another_libsvm_index_base(run):
    Path("zero").write_text("1 0:2 1:1\n-1 0:-2\n")
    Path("one").write_text("1 1:2 2:1\n-1 1:-2\n")
    for training, new, cause in (("one", "zero", "no feature 'x0'"), ("zero", "one", "start at 0")):
        run(f"solve {training} --threads 1 -o result.json")
        assert run(f"predict result.json {training}")[0] == 0
        code, _, err = run(f"predict result.json {new}")
        assert code == 2 and cause in err


def test_report_verify_and_predict_share_the_preparation(run):
    shutil.copy(ROOT / "tests/fixtures/result-v2/data.csv", "data.csv")
    flags = "--one-hot --drop-incomplete --positive a --negative b --robust-scale --drop note"
    code, out, _ = run(f"{SOLVE} {flags} --certificate proof -o result.json")
    assert code == 0
    for expected in (
        "5 rows, 3 features, robustly scaled",
        "one-hot: 'colour' (2 values)",
        "2 rows of other classes: 4-5",
        "1 row with a missing value: 7",
        "1 column of row labels: the unnamed first",
        "1 column by --drop or --columns: 'note'",
    ):
        assert expected in out
    assert run("verify proof data.csv")[0] == 0
    Path("new.csv").write_text("colour,size\nred,NA\nblue,9\n")
    _, out, err = run("predict result.json new.csv")
    [row] = csv.DictReader(io.StringIO(out))
    (size, blue, _), intercept = rampmip.load_result("result.json").original_units
    assert (row["row"], float(row["score"])) == ("3", pytest.approx(9 * size + blue + intercept))
    assert err == "rampmip: left out 1 row with a missing value: 2\n"
    assert (
        "row 4, column 'colour': the category 'green' was not in"
        in run("predict result.json data.csv")[2]
    )


def test_outliers_are_listed_by_margin_with_their_labels(run):
    inliers = [f"p{x}{k},{x},{'yes' if x > 0 else 'no'}" for x in (-1, 1) for k in range(5)]
    lines = ["name,x,label", "near,3,no", *inliers, "=far,-9,yes"]
    Path("data.csv").write_text("\n".join(lines))
    table = run(f"{SOLVE} --drop name --no-intercept --outliers out.csv")[1].partition(
        "At the cap"
    )[2]
    assert [line.split() for line in table.splitlines()[1:]] == [
        ["row", "name", "class", "margin"],
        ["13", "=far", "yes", "-9"],
        ["2", "near", "no", "-3"],
    ]
    header, *records = csv.reader(io.StringIO(Path("out.csv").read_text()))
    assert header == ["row", "name", "class", "margin"]
    assert [record[:3] for record in records] == [["13", "'=far", "yes"], ["2", "near", "no"]]
    assert [float(record[3]) for record in records] == pytest.approx([-9, -3])


def test_score(run):
    def run_score(flags):
        return json.loads(run(f"score data.csv --threads 1 --json {flags}")[1])

    # With "no" positive, these coefficients give margins 3, 2, 1, 2, 3 and -9.
    for flags in ("--coef -1,0", "--coef b=0 --coef [bold]a=-1 --standardize --radius 9"):
        assert run_score(flags)["objective"] == pytest.approx(1 / 6)
    assert "infeasible" in run("score data.csv --threads 1 --coef 2,0")[1]
    best = json.loads(run(f"{SOLVE} --radius 2 --standardize --json -o result.json")[1])
    own = run_score("--result result.json")
    assert (own["feasible"], own["objective"]) == (True, best["objective"])
    with_layout = run_score("--result result.json --separator ,")
    assert with_layout["best"]["settings"] == best["settings"]
    assert with_layout["objective"] == best["objective"]
    flipped = run_score("--result result.json --positive =yes --radius 9")
    assert flipped["objective"] == pytest.approx(best["objective"])


def parse_flags(text):
    parser = click.Command(None, params=[*PROBLEM_FLAGS, *SOLVE_FLAGS], add_help_option=False)
    return parser.make_context(None, shlex.split(text)).params


def test_flags_parse_from_text_and_cover_the_options():
    flags = parse_flags("--C 2 --no-intercept --no-tree-bounds --lower 0 --lower 'a b=1'")
    assert (flags["C"], flags["fit_intercept"], flags["lower"]) == (2, False, {"*": 0, "a b": 1})
    assert get_solve_options(flags)["tree_bounds"] is False
    assert Options(**get_solve_options(parse_flags(""))) == Options()
    offered = {parameter.name for parameter in solve_command.params}
    assert {each.name for each in fields(Options)} - offered == {"start", "progress"}
    with pytest.raises(click.BadParameter) as refusal:
        parse_flags("--norm l3")
    assert "--norm" in refusal.value.format_message()


def test_intervals_are_rounded_outward():
    assert format_interval(2 / 3, 2 / 3) == "[0.666666666, 0.666666667]"
    assert format_interval(0.0, 0.25) == "[0, 0.25]"


def test_large_gaps_have_no_exponent():
    assert [format_gap(gap) for gap in (0.5, 0.999, 0.99999, 1.0)] == [
        "50%",
        "99.9%",
        "100%",
        "100%",
    ]


def test_a_log_gets_occasional_lines():
    print_line = create_line_printer(log := io.StringIO())
    for tenths in range(100):
        print_line(Progress(tenths / 10, 5, 0.25, 0.5, "tree" if tenths > 2 else "compiling"))
    notice, *lines = log.getvalue().splitlines()
    assert "one-off compilation of about a minute" in notice
    assert lines == [f"{s}.0 s  bound 0.25  best 0.5  gap 50%  5 nodes  tree" for s in (2, 4, 8)]


def test_help_loads_no_heavy_library():
    # The group's help imports every subcommand.
    process = run_python("-X", "importtime", "-m", "rampmip", "--help", capture_output=True)
    loaded = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "predict" in process.stdout and "click" in loaded
    assert not loaded & {"numba", "pandas", "pyomo", "sklearn", "matplotlib"}


def test_a_broken_pipe_is_quiet(tmp_path):
    (tmp_path / "new.csv").write_text("x\n1\n2\n")
    reader, writer = os.pipe()
    os.close(reader)
    files = (ROOT / "tests/fixtures/result_v1.json", tmp_path / "new.csv")
    process = run_python("-m", "rampmip", "predict", *files, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.returncode, process.stderr) == (1, "")


def test_ctrl_c_before_the_solve_is_quiet(run, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("rampmip.cli.problem_options.read_dataset", raise_interrupt)
    code, _, err = run(SOLVE)
    assert (code, err.strip()) == (130, "rampmip: interrupted")
