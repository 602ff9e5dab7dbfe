"""The records of a vertex tree. Each kernel appends to a `ProofBuffer`, if it is enabled."""

import numpy as np

from rampmip.arrays import Floats, Singles
from rampmip.compiled.jit import inline
from rampmip.tree.proof.buffer import ProofBuffer, is_enabled, write_scalar

FACETS_TAG, BISECT_TAG, RESTORE_TAG, DROP_TAG, BYTE_LEAF_TAG = range(11, 16)
ENCLOSE_TAG, RADIAL_BYTE_LEAF_TAG = 17, 21  # a leaf's tag is 1 more with float32 multipliers
UPPER_FIRST_FLAG = 128
KEEP, DROP_ZERO, DROP_CAPPED, DROP_SLOPED = range(4)

# A multiplier's byte is the leading bits of its float32, less an offset: 16 codes per octave.
CODE_SHIFT, MAX_CODE = 19, 255
MIN_CODED_ALPHA = 2.0**-15  # as a fraction of the multiplier with MAX_CODE


@inline
def _write_values(proof: ProofBuffer, values: Floats, as_single: bool) -> None:
    for value in values:
        if as_single:
            write_scalar(proof, np.float32(value))
        else:
            write_scalar(proof, value)


@inline
def _write_tag(proof: ProofBuffer, tag: int) -> bool:
    """Return whether the proof is enabled."""
    if is_enabled(proof):
        write_scalar(proof, np.uint8(tag))
    return is_enabled(proof)


@inline
def encode_facets(proof: ProofBuffer, is_on_sphere: bool, corners: Floats) -> None:
    """Append the root, whose lower and upper `corners` are concatenated. Its facets follow."""
    if _write_tag(proof, FACETS_TAG):
        write_scalar(proof, np.uint8(is_on_sphere))
        _write_values(proof, corners, False)


@inline
def encode_bisection(proof: ProofBuffer, coordinate: int, is_upper_first: bool) -> None:
    """Append a bisection of `coordinate`."""
    if _write_tag(proof, BISECT_TAG):
        write_scalar(proof, np.uint8(coordinate + UPPER_FIRST_FLAG * is_upper_first))


@inline
def encode_restore(proof: ProofBuffer) -> None:
    """State that every row is active in the next subtree."""
    _write_tag(proof, RESTORE_TAG)


@inline
def encode_placeholder(proof: ProofBuffer) -> None:
    """Append a byte for a subtree to replace, as the leaf of an open node whose bound is 0. No
    certificate contains it, since a bound of 0 needs no tree."""
    _write_tag(proof, RESTORE_TAG)


@inline
def encode_drop(proof: ProofBuffer, gamma: Floats, codes: Singles) -> None:
    """Append the drop `codes` of the active rows; `gamma` is empty off the sphere."""
    if _write_tag(proof, DROP_TAG):
        _write_values(proof, gamma, True)
        out = proof.data[proof.state.length :]
        for i in range(len(codes)):
            out[i] = np.uint8(codes[i])
        proof.state.length += len(codes)


@inline
def encode_leaf_head(
    proof: ProofBuffer, gamma: Floats, kappa: float, beta: Floats, is_radial: bool, is_coded: bool
) -> None:
    """Start a vertex leaf, whose alphas will take a byte each if `is_coded`. A negative `kappa` is
    omitted; a radial leaf has its inner radius there."""
    tag = RADIAL_BYTE_LEAF_TAG if is_radial else BYTE_LEAF_TAG
    write_scalar(proof, np.uint8(tag + (not is_coded)))
    _write_values(proof, gamma, True)
    if kappa >= 0.0:
        write_scalar(proof, np.float32(kappa))
    _write_values(proof, beta, True)


@inline
def encode_secant(
    proof: ProofBuffer, lower_radius: float, upper_radius: float, cutoff: float
) -> None:
    """Continue a radial leaf with the penalty's line."""
    write_scalar(proof, np.float32(lower_radius))
    write_scalar(proof, np.float32(upper_radius))
    write_scalar(proof, cutoff)


@inline
def encode_alphas(proof: ProofBuffer, alphas: Singles, max_coded_alpha: float) -> None:
    """End a vertex leaf. `alphas` take a byte each if `max_coded_alpha` is not 0, and must then
    have been rounded to CODE_SHIFT."""
    if not max_coded_alpha:
        for alpha in alphas:
            write_scalar(proof, alpha)
        return
    offset = int(np.float32(max_coded_alpha).view(np.int32) >> CODE_SHIFT) - MAX_CODE
    write_scalar(proof, np.uint16(offset))
    out = proof.data[proof.state.length :]
    for i in range(len(alphas)):
        out[i] = max(0, int(np.float32(alphas[i]).view(np.int32) >> CODE_SHIFT) - offset)
    proof.state.length += len(alphas)


@inline
def encode_enclosing_box(proof: ProofBuffer, lower: Floats, upper: Floats) -> None:
    """State that the next subtree is one of plain boxes, below the box with these corners."""
    if _write_tag(proof, ENCLOSE_TAG):
        _write_values(proof, lower, False)
        _write_values(proof, upper, False)
