"""Each distribution format installs outside the checkout, and runs the README's example."""

import json
import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from support.clusters import use_installation_copy
from support.documentation import read_sql_blocks


def run_command(*command):
    return subprocess.check_output(command, text=True).strip()


pytestmark = pytest.mark.skipif(
    not Path(".git").exists()
    or not run_command("pg_config", "--sharedir").startswith("/usr/share/postgresql/"),
    reason="needs a git checkout and Debian's PostgreSQL",
)


@pytest.fixture
def installation_root(monkeypatch):
    """Another private PostgreSQL, without graphrank, from which further servers start."""
    with use_installation_copy(monkeypatch) as directory:
        yield directory


def check_ranks(start_cluster):
    """Checks the README's example on a new cluster. Returns the extension's version."""
    with start_cluster().connect() as db:
        assert db.run_sql(read_sql_blocks("README.md")[0]).split() == [
            "cy|0.474412",
            "bob|0.341171",
            "ann|0.184417",
        ]
        return db.run_sql("SELECT extversion FROM pg_extension WHERE extname = 'graphrank'")


def install_from(source, installation_root):
    run_command("make", "-s", "-C", source, f"-j{os.cpu_count()}", "NVCC=")
    run_command("make", "-s", "-C", source, "install", "NVCC=", f"DESTDIR={installation_root}")


def test_a_clone(installation_root, start_cluster, tmp_path):
    run_command("git", "clone", "-q", Path.cwd().as_uri(), tmp_path)
    install_from(tmp_path, installation_root)
    check_ranks(start_cluster)


def test_the_source_archive(installation_root, start_cluster, tmp_path):
    archive = Path(run_command("make", "-s", "dist"))
    zipfile.ZipFile(archive).extractall(tmp_path)
    source = tmp_path / archive.stem
    install_from(source, installation_root)
    metadata = json.loads((source / "META.json").read_text())
    assert metadata["version"] == metadata["provides"]["graphrank"]["version"]
    assert metadata["version"].rpartition(".")[0] == check_ranks(start_cluster)
    assert archive.stem == f"graphrank-{metadata['version']}"
    assert (source / metadata["provides"]["graphrank"]["file"]).exists()


def read_required_versions(library):
    """Returns {soname: symbol versions} for every shared library that `library` links to."""
    headers = run_command("objdump", "--private-headers", library)
    sonames = re.findall(r"NEEDED +(\S+)", headers)
    references = headers.split("required from ")[1:]
    versions = {text.split(":")[0]: set(re.findall(r"0x\w+ 0x\w+ \d+ (\S+)", text)) for text in references}
    return {soname: versions.get(soname, set()) for soname in sonames}


def read_defined_versions(library):
    return set(re.findall(r"Index: \d+ +Cnt: \d+ +Name: (\S+)", run_command("readelf", "-V", library)))


def test_the_deb(installation_root, start_cluster):
    """The library depends only on Debian's libc6, whichever compiler built it."""
    package = run_command("make", "-s", "deb").split("'")[-2]
    run_command("dpkg-deb", "--extract", package, installation_root)
    check_ranks(start_cluster)
    dependencies = {
        item.split()[0] for item in run_command("dpkg-deb", "--field", package, "Depends").split(",")
    }
    assert {name for name in dependencies if not name.startswith("postgresql-")} == {"libc6"}

    library = f"{installation_root}{run_command('pg_config', '--pkglibdir')}/graphrank.so"
    assert not re.search("RPATH|RUNPATH", run_command("readelf", "--dynamic", library))
    libc_files = {
        Path(path).name: path for path in run_command("dpkg-query", "--listfiles", "libc6").split("\n")
    }
    required_versions = read_required_versions(library)
    assert required_versions["libc.so.6"]
    assert required_versions.keys() <= libc_files.keys()
    for soname, versions in required_versions.items():
        assert versions <= read_defined_versions(libc_files[soname]), soname
