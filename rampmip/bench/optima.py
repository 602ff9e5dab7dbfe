"""Proving the optima of a session's instances, with certificates on request."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from rampmip.bench.library import Instance, compute_checksum
from rampmip.bench.records import ProofRecord, RecordLog
from rampmip.errors import InputError
from rampmip.model.result import Status
lazy from rampmip.solver.pipeline import solve


@dataclass(frozen=True)
class OptimumProver:
    """Solves instances, or takes their proofs from `log`.

    Attributes:
        time_limit: Seconds for each instance; 0 solves none.
        revision: Identifies the solver and the environment, on which a proof's time depends.
        resume: Whether to reuse the proofs of other revisions too.
        certificate_directory: Receives NAME.proof for each solved instance, unless None.
    """

    log: RecordLog
    time_limit: float
    thread_count: int
    revision: str
    resume: bool
    certificate_directory: Path | None

    def tighten_interval(self, instance: Instance) -> Instance:
        """Return `instance` with the solver's interval, if it has none or is `is_tractable`."""
        is_needed = instance.upper_bound == math.inf or instance.is_tractable
        if not (self.time_limit and is_needed):
            return instance
        path = self.certificate_directory
        path = path and path / f"{quote(instance.name, safe=' =,+', errors='replace')}.proof"
        proof = self._find_proof(instance.digest, path) or self._prove_instance(instance, path)
        return replace(
            instance,
            lower_bound=max(instance.lower_bound, proof.lower_bound),
            upper_bound=min(instance.upper_bound, proof.upper_bound),
            optimum_seconds=proof.seconds if proof.is_optimal else None,
        )

    def _find_proof(self, digest: str, certificate: Path | None) -> ProofRecord | None:
        proofs = [
            proof
            for proof in self.log.get_records(ProofRecord)
            if proof.digest == digest
            and (self.resume or proof.revision == self.revision)
            and (proof.is_optimal or proof.time_limit >= self.time_limit)
        ]
        if certificate is not None:
            checksum = compute_checksum(certificate) if certificate.is_file() else ""
            proofs = [proof for proof in proofs if proof.certificate_sha256 == checksum]
        return proofs[-1] if proofs else None

    def _prove_instance(self, instance: Instance, certificate: Path | None) -> ProofRecord:
        result = solve(
            instance.problem,
            time_limit=self.time_limit,
            threads=self.thread_count,
            certificate=certificate,
        )
        if result.write_errors:
            raise InputError(result.write_errors[0])
        if result.status == Status.INTERRUPTED:
            raise KeyboardInterrupt
        proof = ProofRecord(
            instance.digest,
            self.time_limit,
            result.status == Status.OPTIMAL,
            result.lower_bound,
            result.objective,
            result.seconds,
            compute_checksum(certificate) if certificate else None,
            self.revision,
        )
        self.log.append_record(proof)
        return proof
