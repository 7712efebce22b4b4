"""The specs in test/specs, run by PostgreSQL's isolation tester and compared with test/expected."""

import subprocess
from pathlib import Path

from support.clusters import read_pg_config


def test_isolation_specs(tmp_path):
    pgxs_directory = Path(read_pg_config("--pgxs")).parents[2]
    command = [
        pgxs_directory / "src/test/isolation/pg_isolation_regress",
        f"--bindir={read_pg_config('--bindir')}",
        "--inputdir=test",
        f"--outputdir={tmp_path}",
        "--load-extension=graphrank",
    ]
    spec_names = sorted(path.stem for path in Path("test/specs").glob("*.spec"))
    assert spec_names
    process = subprocess.run([*command, *spec_names], check=False)
    diff_path = tmp_path / "regression.diffs"
    assert process.returncode == 0, diff_path.read_text() if diff_path.exists() else "see captured output"
