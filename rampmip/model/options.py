"""How a problem is to be solved."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypedDict

from rampmip.errors import InputError
from rampmip.files import PathLike
from rampmip.model import validation
from rampmip.model.result import Progress
from rampmip.model.tolerances import DEFAULT_GAP, MIN_GAP

ENGINES = ("auto", "tree", "mip")
MAX_THREADS = 1024


def count_available_cores() -> int:
    return os.process_cpu_count() or 1


class SolveKeywords(TypedDict, total=False):
    """The fields of `Options`, for editors and type checkers."""

    engine: str
    gap: float
    threads: int | None
    time_limit: float | None
    node_limit: int | None
    work_limit: float | None
    memory_limit: float
    tree_bounds: bool
    start: tuple[Any, float] | None
    certificate: PathLike | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None
    cluster: Any
    progress: Callable[[Progress], None] | None


@dataclass
class Options:
    """The keywords of `rampmip.solve`, which documents them. None means no limit."""

    engine: str = "auto"
    gap: float = DEFAULT_GAP
    threads: int | None = None
    time_limit: float | None = None
    node_limit: int | None = None
    work_limit: float | None = None
    memory_limit: float = 256.0
    tree_bounds: bool = True
    start: tuple[Any, float] | None = None
    certificate: PathLike | None = None
    checkpoint: PathLike | None = None
    checkpoint_interval: float | None = 60.0
    cluster: Any = None
    progress: Callable[[Progress], None] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        validation.require_choice("engine", self.engine, ENGINES)
        if not MIN_GAP <= validation.require_positive_number("gap", self.gap) < 1.0:
            raise InputError(f"gap must be at least {MIN_GAP:g} and below 1, not {self.gap}")
        for name in ("time_limit", "work_limit", "memory_limit", "checkpoint_interval"):
            if getattr(self, name) not in (None, math.inf):
                validation.require_positive_number(name, getattr(self, name))
        for name in ("threads", "node_limit"):
            if getattr(self, name) is not None:
                validation.require_positive_integer(name, getattr(self, name))
        if self.thread_count > MAX_THREADS:
            raise InputError(f"threads must be at most {MAX_THREADS}, not {self.threads}")
        if self.engine == "mip":
            self._refuse_tree_options()

    def _refuse_tree_options(self) -> None:
        for name, reason in (
            ("certificate", "HiGHS gives no proof that could be checked"),
            ("checkpoint", "HiGHS cannot save its search"),
            ("cluster", "HiGHS runs on one machine"),
        ):
            if getattr(self, name) is not None:
                raise InputError(f"a {name} needs the engine tree or auto: {reason}")

    @property
    def thread_count(self) -> int:
        return self.threads or min(count_available_cores(), MAX_THREADS)
