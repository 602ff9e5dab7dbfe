"""Branching decisions, as every branching rule returns them."""

# The kinds of child; kind ^ SIBLING is the other child of the same branching.
LOWER_HALF, UPPER_HALF, UNCAP_ROW, CAP_ROW = range(4)
SIBLING = 1
NO_BRANCHING = -1

# The kind of the child to search first; the coordinate, or the row's ORIGINAL_INDEX; and the value
# at which a coordinate is bisected.
type Branching = tuple[int, int, float]
NO_DECISION = (NO_BRANCHING, 0, 0.0)
