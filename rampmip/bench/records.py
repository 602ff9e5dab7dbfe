"""A benchmark's record log: lines of JSON, each on disk before the next run is scored.

The field names of the records are the stored keys. Those with defaults are absent in version 1.
"""

import json
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from rampmip.errors import InputError
from rampmip.files import atomic_path, create_directory, report_write_errors

FILE_NAME = "records.jsonl"
FORMAT, VERSION = "rampmip-benchmark", 2


@dataclass(frozen=True)
class RunKey:
    """A recorded run is reused only if all of these are equal."""

    method: str
    fingerprint: str
    instance: str
    digest: str  # of the instance, or of its fold
    seed: int
    time_limit: float
    fold: int | None = field(default=None, kw_only=True)  # None for a run on all rows


@dataclass(frozen=True)
class RunRecord(RunKey):
    """A validated `MethodResult`, and the harness's scores, which only `ok` runs have."""

    outcome: str
    seconds: float | None
    message: str
    coef: list[float] | None
    intercept: float | None
    status: str | None
    nodes: int | None
    lower_bound: float | None
    objective: float | None = None
    error_rate: float | None = None
    test_error_rate: float | None = None  # on a fold's held-out rows
    reported_seconds: float | None = None
    trace: list[list[float]] | None = None

    @property
    def key(self) -> RunKey:
        return RunKey(**{each.name: getattr(self, each.name) for each in fields(RunKey)})

    @property
    def incumbents(self) -> list[list[float]]:
        """[seconds, objective] of each improvement; none if the run failed or has no time."""
        if self.objective is None or self.seconds is None:
            return []
        return self.trace or [[self.seconds, self.objective]]


@dataclass(frozen=True)
class ProofRecord:
    """What the exact solver proved about an instance."""

    digest: str
    time_limit: float
    is_optimal: bool
    lower_bound: float
    upper_bound: float
    seconds: float | None = None
    certificate_sha256: str | None = None
    revision: str | None = None  # of the package and the environment


@dataclass(frozen=True)
class SessionRecord:
    """The runs that one call of `benchmark` requested, and its environment."""

    methods: dict[str, str]  # name: fingerprint
    instances: dict[str, dict[str, Any]]  # name: the output of `describe_instance`
    seeds: list[int]
    time_limit: float
    tolerance: float
    environment: dict[str, str]
    reference: str | None = None  # the method that the others are compared with

    @property
    def keys(self) -> list[RunKey]:
        return [
            RunKey(method, fingerprint, instance, digest, seed, self.time_limit, fold=fold)
            for instance, facts in self.instances.items()
            for fold, digest in [(None, facts["digest"]), *enumerate(facts.get("fold_digests", ()))]
            for method, fingerprint in self.methods.items()
            for seed in self.seeds
        ]


type Record = RunRecord | ProofRecord | SessionRecord
RECORD_TYPES = {"run": RunRecord, "proof": ProofRecord, "sweep": SessionRecord}
_KINDS = {record_type: kind for kind, record_type in RECORD_TYPES.items()}


class RecordLog:
    """The records in `directory`, or only in memory if that is None."""

    def __init__(self, directory: Path | None) -> None:
        self._path = directory and directory / FILE_NAME
        self._records: list[Any] = []
        self._lines: list[bytes] = []
        if self._path:
            self._read_records(self._path)

    def _read_records(self, path: Path) -> None:
        try:
            content = path.read_bytes()
        except FileNotFoundError, NotADirectoryError:
            return
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        try:
            # A kill may have truncated the last line.
            first_line, *self._lines = content[: content.rfind(b"\n") + 1].splitlines(True)
            header = json.loads(first_line)
            is_supported = header["format"] == FORMAT and header["version"] in range(1, VERSION + 1)
            if is_supported:
                entries = map(json.loads, self._lines)
                self._records = [RECORD_TYPES[entry.pop("kind")](**entry) for entry in entries]
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{path} is corrupt, or holds no benchmark records") from error
        if not is_supported:
            raise InputError(f"{path} is not a file of benchmark records of version 1 to {VERSION}")

    def open_for_writing(self) -> None:
        """Write the current version's header, followed by the complete lines that were read."""
        if self._path is None:
            return
        create_directory(self._path.parent)
        header = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"
        with atomic_path(self._path) as temporary_path:
            temporary_path.write_bytes(b"".join([header, *self._lines]))

    def append_record(self, record: Record) -> None:
        self._records.append(record)
        if self._path is None:
            return
        line = json.dumps({"kind": _KINDS[type(record)]} | vars(record))
        with report_write_errors(self._path), self._path.open("a") as file:
            file.write(line + "\n")
            file.flush()
            os.fsync(file.fileno())

    def get_records[T: Record](self, record_type: type[T]) -> list[T]:
        return [record for record in self._records if isinstance(record, record_type)]
