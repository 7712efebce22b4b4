"""The pg_regress suite in test/sql, whose expected output is the same for every device."""

import os
import subprocess
from pathlib import Path


def test_installcheck(device):
    environment = os.environ | {"PGOPTIONS": f"-c graphrank.device={device}"}
    process = subprocess.run(["make", "-s", "installcheck"], env=environment, check=False)
    diff_path = Path("regression.diffs")
    assert process.returncode == 0, diff_path.read_text() if diff_path.exists() else "see captured output"
