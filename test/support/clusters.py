"""Additional temporary servers, which run from the same private installation as the suite's server."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from database import Connection
from support.monitoring import wait_until


def read_pg_config(option):
    return subprocess.check_output([os.environ.get("PG_CONFIG", "pg_config"), option], text=True).strip()


def get_installation_root():
    """Returns the DESTDIR of the private installation from which clusters start."""
    return Path(os.environ["GRAPHRANK_SERVER_BIN"].removesuffix(read_pg_config("--bindir")))


@contextmanager
def use_installation_copy(monkeypatch):
    """Yields the DESTDIR of a copy of that installation without graphrank. New clusters start from it."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        top_directory = Path(read_pg_config("--bindir")).parts[1]
        shutil.copytree(
            get_installation_root() / top_directory,
            Path(directory, top_directory),
            symlinks=True,
            ignore=shutil.ignore_patterns("graphrank*"),
        )
        monkeypatch.setenv("GRAPHRANK_SERVER_BIN", directory + read_pg_config("--bindir"))
        yield directory


def is_process_running(pid):
    """Returns false for a zombie too."""
    return Path(f"/proc/{pid}/exe").exists()


class Cluster:
    def __init__(self, settings=(), standby_of=None, shm_size=None, cgroup_directory=None):
        """Starts a server with the postgresql.conf lines `settings`, in which {directory} is its own.

        The server sees a /dev/shm of `shm_size`, and `cgroup_directory` as /sys/fs/cgroup.
        """
        self.mounts = []
        if shm_size:
            self.mounts.append(f"mount -t tmpfs -o size={shm_size} shm /dev/shm")
        if cgroup_directory:
            self.mounts.append(f"mount --bind {shlex.quote(str(cgroup_directory))} /sys/fs/cgroup")
        self.directory = Path(tempfile.mkdtemp(dir=os.environ["PGHOST"], prefix=""))
        self.owner = "nobody" if os.geteuid() == 0 else None
        if self.owner:
            shutil.chown(self.directory, self.owner)
        self.conninfo = f"host={self.directory} user=postgres dbname=postgres"
        if standby_of:
            self.run_program(
                "pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "-N", "-d", standby_of.conninfo
            )
        else:
            self.run_program(
                "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "-N"
            )
        settings = [
            *settings,
            "listen_addresses = ''",
            f"unix_socket_directories = '{self.directory}'",
            "fsync = off",
        ]
        with open(self.directory / "data" / "postgresql.conf", "a") as file:
            file.writelines(f"{line.format(directory=self.directory)}\n" for line in settings)
        self.start_server()

    def run_program(self, program, *arguments):
        command = [Path(os.environ["GRAPHRANK_SERVER_BIN"], program), "-D", "data", *arguments]
        command = ["env", f"LD_PRELOAD={os.environ.get('SERVER_PRELOAD', '')}", *command]
        subprocess.run(command, cwd=self.directory, user=self.owner, stdout=subprocess.DEVNULL, check=True)

    def start_server(self):
        if not self.mounts:
            self.run_program("pg_ctl", "-w", "-l", "log", "start")
            return
        script = " && ".join([*self.mounts, 'setpriv --reuid=nobody "$0" -D data -w -l log start'])
        command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            script,
            Path(os.environ["GRAPHRANK_SERVER_BIN"], "pg_ctl"),
        ]
        subprocess.run(command, cwd=self.directory, stdout=subprocess.DEVNULL, check=True)

    def stop_server(self):
        self.run_program("pg_ctl", "-m", "immediate", "stop")

    def kill_server(self, include_children=True):
        """Sends SIGKILL to the postmaster, and optionally its children. Fails unless they all exit."""
        lock_files = [self.directory / "data" / "postmaster.pid", *self.directory.glob(".s.PGSQL.*.lock")]
        postmaster = int(lock_files[0].read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
        processes = [*map(int, children), postmaster]
        for process in processes if include_children else [postmaster]:
            os.kill(process, signal.SIGKILL)
        try:
            wait_until(lambda: not any(map(is_process_running, processes)))
        finally:
            for process in filter(is_process_running, processes):
                os.kill(process, signal.SIGKILL)
        for file in lock_files:  # In a container the postmaster may remain a zombie, whose pid exists.
            file.unlink()

    def connect(self, user="postgres"):
        return Connection(f"{self.conninfo} user={user}")
