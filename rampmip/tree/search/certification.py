"""Writing a run's certificate from its proof log."""

from collections.abc import Iterable
from typing import Any

from rampmip.certificate.writer import encode_claim, write_certificate
from rampmip.errors import InputError
from rampmip.files import PathLike, atomic_path
from rampmip.model.result import Status
from rampmip.model.state import SolveState
from rampmip.model.tolerances import compute_certified_bound
from rampmip.tree.search.proof_log import ProofLog
lazy from rampmip.certificate import checker, parallel

QUICK_CHECK_BYTES = 30_000_000  # a proof that the checker finishes in about a second


def create_claim(
    run: SolveState, lower_bound: float, proof_fields: dict[str, Any]
) -> tuple[float, bytes]:
    """Return the bound that the certificate of `run` claims, given a proof of `lower_bound`; and
    all that precedes that proof, with the `proof_fields` in its header."""
    bound = min(lower_bound, run.objective)
    bound = compute_certified_bound(bound, run.options.gap, run.absolute_gap)
    return bound, encode_claim(run.problem, run.incumbent, bound, proof_fields)


def write_best_certificate(
    path: PathLike,
    run: SolveState,
    log: ProofLog,
    lower_bound: float,
    proof_fields: dict[str, Any],
    empty_leaf: bytes,
) -> None:
    """Write the certificate of the highest bound so far.

    Args:
        path: The certificate's file.
        run: Supplies the incumbent and the gap.
        log: The proof.
        lower_bound: What the best position of `log` proves.
        proof_fields: The header's fields that describe the root.
        empty_leaf: A tree that proves a bound of 0.
    """
    bound, claim = create_claim(run, lower_bound, proof_fields)
    tree: Iterable[bytes | memoryview] = log.read_best_proof() if bound else [empty_leaf]
    thread_count = run.options.thread_count
    is_quick = log.state.best.text_bytes <= QUICK_CHECK_BYTES
    if not (log.state.needs_verification and (run.is_gap_closed or is_quick)):
        write_certificate(path, claim, tree, thread_count)
        return

    def stop_if_interrupted(_: float) -> None:
        if run.stop_status is Status.INTERRUPTED and not is_quick:
            raise KeyboardInterrupt

    # With no checksums, only the checker can detect a corrupt multiplier.
    try:
        with atomic_path(path) as temporary_path:
            write_certificate(temporary_path, claim, tree, thread_count)
            parallel.check_file(temporary_path, thread_count, progress=stop_if_interrupted)
    except checker.Rejected as reason:
        raise InputError(f"cannot write {path}: {log.directory} is corrupt ({reason})") from reason
    except KeyboardInterrupt:
        raise InputError(f"cannot write {path}: interrupted while verifying it") from None
