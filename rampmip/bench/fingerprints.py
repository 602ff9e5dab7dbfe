"""Which recorded runs a session reuses: those whose method has the same fingerprint.

A fingerprint is `DEFINITION-REVISION`. A built-in method's revision is a digest of the package's
source and the environment, which is all that its runs depend on. User code can depend on any
module, file or captured object, so its revision is random, and only resuming repeats it.
"""

import secrets
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from rampmip.bench.methods import Method, compute_digest
from rampmip.bench.records import SessionRecord


@cache
def _compute_package_digest() -> str:
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return compute_digest(b"".join(path.read_bytes() for path in paths))


def compute_package_revision(environment: Mapping[str, str]) -> str:
    """Return a digest of the package's source and of `environment`."""
    return compute_digest(f"{_compute_package_digest()} {environment}")


def assign_fingerprints(
    methods: Sequence[Method], environment: Mapping[str, str], resumed: Sequence[SessionRecord]
) -> dict[str, str]:
    """Return each method's fingerprint, by name.

    Args:
        methods: The session's methods.
        environment: The session's versions and hardware.
        resumed: Earlier sessions, oldest first. A method takes its fingerprint from the latest
            in which it has the same name and definition.
    """
    built_in_revision = compute_package_revision(environment)
    fingerprints = {}
    for method in methods:
        prefix = f"{method.definition_digest}-"
        revision = secrets.token_hex(8) if method.is_user_code else built_in_revision
        recorded = (session.methods.get(method.name, "") for session in reversed(resumed))
        matching = (each for each in recorded if each.startswith(prefix))
        fingerprints[method.name] = next(matching, prefix + revision)
    return fingerprints
