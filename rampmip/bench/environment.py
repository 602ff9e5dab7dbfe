"""Versions and hardware, which timings depend on."""

import platform
from importlib.metadata import version
from typing import Any

from llvmlite.binding import get_host_cpu_name

from rampmip.model.options import count_available_cores

LIBRARIES = ("numpy", "scipy", "numba", "highspy")


def describe_hardware() -> str:
    processor = f"{platform.machine()} {get_host_cpu_name()}"
    return f"{processor}, {count_available_cores()} cores, {platform.system()}"


def describe_environment(jobs: int, client: Any) -> dict[str, str]:
    """Return the versions, and the hardware of this machine or of the Dask `client`'s workers."""
    versions = {"rampmip": version("rampmip"), "python": platform.python_version()}
    versions |= {library: version(library) for library in LIBRARIES}
    if client is None:
        return versions | {"hardware": describe_hardware(), "parallel runs": str(jobs)}
    workers = client.run(describe_hardware)
    return versions | {
        "hardware": "; ".join(sorted(set(workers.values()))),
        "parallel runs": f"{sum(client.nthreads().values())} on {len(workers)} Dask workers",
    }
