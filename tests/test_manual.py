"""The Python examples of the manual run, its tables are complete, and its links resolve."""

import inspect
import re
import shlex
from pathlib import Path

import pytest

from rampmip import Problem, RampLossClassifier, Result, Status
from rampmip.cli import main
from rampmip.model.options import Options

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(
    "page", ["problem.md", "estimator.md", "plots.md", "mip.md", "certificates.md", "zero-one.md"]
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec(compile("\n".join(examples), page, "exec"), {})


@pytest.mark.parametrize(
    ("page", "names"),
    [
        *[
            ("problem.md", inspect.signature(each).parameters)
            for each in (Problem, Options, Result)
        ],
        ("problem.md", list(Status)),
        ("estimator.md", RampLossClassifier().get_params()),
    ],
)
def test_every_name_is_documented(page, names):
    text = (DOCS / page).read_text("utf-8")
    assert [name for name in names if f"`{name}`" not in text] == []


def test_commands_from_csv_file_to_certified_optimum(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("instances").symlink_to(DOCS.parent / "instances")
    manual = (DOCS / "command-line.md").read_text("utf-8")
    for line in re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)[0].splitlines():
        with pytest.raises(SystemExit, match=r"^0$"):
            main(shlex.split(line)[1:])
    assert "verified exactly" in capfd.readouterr().out


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_relative_link_resolves():
    root, dead_links = DOCS.parent, []
    for page in (*root.glob("*.md"), *DOCS.rglob("*.md"), root / "instances" / "README.md"):
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                dead_links.append(f"{page.name}: {path}#{anchor}")
    assert dead_links == []
