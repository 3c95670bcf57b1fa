"""The hardware and versions behind a result."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path

from threadpoolctl import threadpool_info

import iwls
from benchmarks.rscript import r_versions

OURS = ["iwls", "numpy", "scipy", "numba", "pandas"]
PYTHON_PEERS = ["glum", "rustystats", "scikit-learn", "statsmodels", "dask", "dask-glm"]
R_PACKAGES = ["R", "fastglm", "fixest", "glmnet", "biglm", "marginaleffects"]


def describe() -> dict[str, str]:
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    blas = {
        f"{library['internal_api']} {library['version']}, kernel {library.get('architecture', 'unknown')}"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    # Setting this holds OpenBLAS to a kernel that may be slower than the processor's best.
    forced = " (set by OPENBLAS_CORETYPE)" if "OPENBLAS_CORETYPE" in os.environ else ""
    return {
        "Machine": f"{_processor()}, {iwls.get_threads()} threads, {memory:.0f} GiB, {platform.system()}",
        "BLAS": "; ".join(sorted(blas)) + forced,
        "Python": f"{platform.python_version()} with {_versions(OURS + PYTHON_PEERS, installed)}",
        "R": _versions(R_PACKAGES, r_versions()) or "not installed",
    }


def _versions(names: list[str], installed: dict[str, str]) -> str:
    return ", ".join(f"{name} {installed[name]}" for name in names if name in installed)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return str(names[0]) if names else platform.machine()
