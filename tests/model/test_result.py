from xml.etree import ElementTree

import numpy as np

from rampmip import Problem
from rampmip.model.options import Options
from rampmip.model.state import SolveState


def test_html_table_escapes_names_and_truncates_coefficients():
    features = ["<b>", *(f"x{j}" for j in range(22))]
    problem = Problem(np.eye(2, 23), [0, 1], features=features)
    table = ElementTree.fromstring(
        SolveState(problem, Options()).create_result("tree")._repr_html_()
    )
    cells = {name.text: value.text for name, value in table}
    assert (cells["objective"], cells["<b>"], cells["..."]) == ("0.5", "0.0", "3 more coefficients")
    assert "x18" in cells and "x19" not in cells
