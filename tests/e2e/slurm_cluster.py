"""A private Slurm of one node, on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import wait_for

PATH = os.environ.get("PATH", "") + ":/usr/sbin"
TOOLS = ("munged", "slurmctld", "slurmd", "sbatch", "squeue", "scancel", "scontrol", "sinfo")

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=1
MaxArraySize=5
NodeName=node NodeHostname={host} NodeAddr={address} CPUs=4
PartitionName=main Nodes=node Default=YES State=UP
"""


def own_address():
    """Slurm's daemons listen at the address of the host's name, and on no other."""
    with contextlib.suppress(OSError):
        if (address := socket.gethostbyname(socket.gethostname())).startswith("127."):
            return address
    pytest.skip("the host's name is not a loopback address, so Slurm would listen on the network")


def free_ports(address):
    with socket.create_server((address, 0)) as a, socket.create_server((address, 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.configuration = str(folder / "slurm.conf")
        self.env = {"PATH": PATH, "SLURM_CONF": self.configuration}

    def __call__(self, *words):
        """The words that one of Slurm's commands prints."""
        done = subprocess.run(words, env=self.env, capture_output=True, text=True, timeout=60)
        return done.stdout.split()

    def queue(self, *options):
        return self("squeue", "--noheader", "--array", "--format=%i", *options)

    @contextlib.contextmanager
    def daemon(self, *words):
        with open(self.folder / "log", "ab") as log:
            process = subprocess.Popen(words, env=self.env, stdout=log, stderr=log, cwd=self.folder)
        try:
            yield
        finally:
            process.kill()
            process.wait()

    def expect(self, condition):
        if not wait_for(condition, 30):
            pytest.skip(f"Slurm did not start: {(self.folder / 'log').read_text()[-2000:]}")


@contextlib.contextmanager
def running_cluster():
    if missing := [tool for tool in TOOLS if not shutil.which(tool, path=PATH)]:
        pytest.skip(f"Slurm is not installed: no {missing[0]}")
    if os.geteuid() != 0:
        pytest.skip("slurmd needs root")
    address = own_address()
    with contextlib.ExitStack() as stack:
        # A socket's path must be short, and munged wants its folder open to all.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm", dir="/tmp")))
        folder.chmod(0o755)
        cluster = Cluster(folder)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={folder}/munge.{name}" for option, name in files.items()]
        stack.enter_context(cluster.daemon("munged", "--foreground", *options))
        cluster.expect((folder / "munge.socket").exists)
        host = socket.gethostname().partition(".")[0]
        text = CONFIGURATION.format(
            folder=folder, host=host, address=address, ports=free_ports(address)
        )
        Path(cluster.configuration).write_text(text)
        (folder / "state").mkdir()
        (folder / "spool").mkdir()
        stack.enter_context(cluster.daemon("slurmctld", "-D"))
        stack.enter_context(cluster.daemon("slurmd", "-D", "-N", "node"))
        cluster.expect(lambda: cluster("sinfo", "--noheader", "--format=%t") == ["idle"])
        try:
            yield cluster
        finally:
            if jobs := cluster.queue():
                cluster("scancel", *jobs)
                wait_for(lambda: not cluster.queue(), 10)
