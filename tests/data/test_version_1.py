"""A source stored by version 1 rereads the same table, though today's defaults would not.

The fixture holds files, with the `source` and the table that rampmip 0.1.0 gave for each.
"""

import json
from pathlib import Path

import pytest

from rampmip.data import read_again

CASES = json.loads((Path(__file__).parents[1] / "fixtures" / "sources_v1.json").read_text("ascii"))


@pytest.mark.parametrize("name", CASES)
def test_stored_source_rereads_the_same_table(tmp_path, name):
    case = CASES[name]
    (tmp_path / "data").write_bytes(case["contents"].encode("latin-1"))
    problem = read_again(tmp_path / "data", case["source"])
    again = read_again(tmp_path / "data", problem.source)
    for each in (problem, again):
        table = [each.X.tolist(), each.y.tolist(), list(each.features), list(each.classes)]
        assert table == case["table"]
