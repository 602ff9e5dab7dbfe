"""Formulas in the DIMACS CNF format."""

from collections.abc import Iterator
from itertools import islice, takewhile

from rampmip.data.opening import prefix_errors_with_path
from rampmip.errors import InputError
from rampmip.files import PathLike, write_text
from rampmip.hardness.formula import Formula, require_reducible
from rampmip.hardness.lines import Lines, parse_integer, read_lines

_WCNF_MESSAGE = "weighted formulas (WCNF) are not read; repeat a clause instead"


def _parse_header(lines: Lines) -> tuple[int, int]:
    """The declared numbers of variables and clauses."""
    for number, line in lines:
        match line.lower().split():
            case ["p", "cnf", variable_count, clause_count]:
                return parse_integer(variable_count, number), parse_integer(clause_count, number)
            case ["p", "wcnf", *_] | ["h", *_, "0"]:
                raise InputError(_WCNF_MESSAGE)
            case [weight, _, *_, "0"] if weight.isdecimal():
                raise InputError(
                    f"line {number}: a clause precedes 'p cnf VARIABLES CLAUSES', as in the WCNF "
                    f"format of 2022; {_WCNF_MESSAGE}"
                )
        raise InputError(f"line {number}: expected 'p cnf VARIABLES CLAUSES', found {line[:30]!r}")
    raise InputError("there is no line 'p cnf VARIABLES CLAUSES'")


def _parse_clauses(lines: Lines) -> Iterator[list[int]]:
    clause: list[int] = []
    for number, line in lines:
        for token in line.split():
            if literal := parse_integer(token, number):
                clause.append(literal)
            else:
                yield clause
                clause = []
    if clause:
        raise InputError("the last clause does not end with 0; is the file truncated?")


def read_dimacs(path: PathLike) -> Formula:
    """Read the formula in `path`. Clauses may share or span lines, and a line `%` ends the file."""
    with prefix_errors_with_path(path):
        lines = read_lines(path)
        before_end = takewhile(lambda entry: not entry[1].startswith("%"), lines)
        content = (entry for entry in before_end if not entry[1].startswith(("c", "C")))
        variable_count, clause_count = _parse_header(content)
        require_reducible(variable_count, clause_count)
        clauses = list(islice(_parse_clauses(content), clause_count + 1))
        if len(clauses) != clause_count:
            found = "more" if len(clauses) > clause_count else len(clauses)
            raise InputError(
                f"the header declares {clause_count} clauses, but the file has {found}"
            )
        return Formula(variable_count, clauses)


def write_dimacs(formula: Formula, path: PathLike, comment: str = "") -> None:
    """Write `formula` to `path`, after the lines of `comment`."""
    lines = [f"c {line}" for line in comment.splitlines()]
    lines.append(f"p cnf {formula.variable_count} {len(formula)}")
    lines += [f"{a} 0" if a == b else f"{a} {b} 0" for a, b in formula.literals.tolist()]
    write_text(path, "\n".join(lines) + "\n")
