"""Loads the external GPU implementations that the tests and benchmarks use as baselines."""

import importlib
import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType


def load_baselines() -> ModuleType | None:
    """Builds and imports the module baselines from the directory $GRAPHRANK_BASELINES.

    Prints a notice and returns None if that directory or CuPy is missing.
    """
    directory = Path(os.environ.get("GRAPHRANK_BASELINES", "../shared/baselines"))
    if not directory.is_dir() or importlib.util.find_spec("cupy") is None:
        print(f"Baselines skipped: they require {directory} and CuPy")
        return None
    subprocess.run(["make", "-s", "-j2", "-C", directory], check=True)
    sys.path.append(str(directory))
    return importlib.import_module("baselines")
