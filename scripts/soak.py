"""Check many random small problems:  python -m scripts.soak [COUNT [FIRST_SEED [SEED_STEP]]]"""

import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from rampmip.model.tolerances import DEFAULT_GAP, MIN_GAP
from rampmip.supports.policy import Method
from tests.soak import FAMILIES, check_random_problem
from tests.switches import force_probing, force_screening, force_strategies

# All are coprime to the number of families, so that each family is solved in each way.
MIP_INTERVAL, MIN_GAP_INTERVAL, VERTEX_INTERVAL = 7, 11, 2
PROBING_INTERVAL, PROBING_STAGES = 4, 4  # every second problem without vertices
SCREENING_METHODS = None, *Method

count, first_seed, step = map(int, [*sys.argv[1:], *("5000", "0", "1")[len(sys.argv) - 1 :]])
status_counts: Counter[tuple[str, str, str]] = Counter()
fault_count = 0
with tempfile.TemporaryDirectory() as directory:
    for seed in range(first_seed, first_seed + count * step, step):
        gap = MIN_GAP if seed % MIN_GAP_INTERVAL == 0 else DEFAULT_GAP
        try:
            method = SCREENING_METHODS[seed // len(FAMILIES) % len(SCREENING_METHODS)]
            with (
                force_strategies("vertices", "rows") if seed % VERTEX_INTERVAL else nullcontext(),
                nullcontext() if seed % PROBING_INTERVAL else force_probing(PROBING_STAGES),
                force_screening(method) if method else nullcontext(),
            ):
                family, problem, results = check_random_problem(
                    seed, Path(directory, "proof"), seed % MIP_INTERVAL == 0, FAMILIES, gap
                )
        except AssertionError as fault:
            fault_count += 1
            print(f"FAULT at seed {seed}: {fault}")
            continue
        for result in results:
            status_counts[result.engine, family, result.status.value] += 1
            if result.status != "optimal" and result.engine == "tree":
                print(
                    f"seed {seed}, {family}: {problem}: gap {result.gap:.2g}, {result.nodes} nodes"
                )
for key, status_count in sorted(status_counts.items()):
    print(f"{status_count:6}", *key)
print(f"{count} problems, {fault_count} faults")
sys.exit(bool(fault_count))
