"""`gradgate slurm` on a one-node cluster of its own. As root, with slurmctld, slurmd and sbatch:

./dev test tests/clusters/real_slurm.py
"""

import socket
import subprocess

import pytest

from tests.clusters.waiting import start_a_case_that_waits
from tests.support.service import wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
AuthType=auth/none
CredType=cred/none
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=60
MpiDefault=none
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def slurm(cli):
    """Runs one of Slurm's commands."""
    file = cli.folder / "slurm.conf"
    host = socket.gethostname().split(".")[0]
    file.write_text(
        CONFIGURATION.format(host=host, ports=[free_port(), free_port()], folder=cli.folder)
    )
    cli.env["SLURM_CONF"] = str(file)
    for daemon in ("slurmctld", "slurmd"):
        cli.processes.append(subprocess.Popen([daemon, "-D"], env=cli.env))

    def run(*command):
        done = subprocess.run(command, env=cli.env, cwd=cli.folder, capture_output=True, text=True)
        return done.stdout.strip()

    wait_until(lambda: "idle" in run("sinfo", "--noheader"), 30)
    cli.start_server()
    yield run
    run("scancel", "--signal=KILL", "--full", "--name=gradgate")


def logs(cli):
    return "".join(file.read_text() for file in cli.folder.glob("slurm-*.out"))


def test_workers_run_checks_and_leave_when_idle(cli, slurm):
    cli.run("slurm", 2, "--idle-exit", "10s")
    wait_until(lambda: len(cli.json("workers")["workers"]) == 2)
    cli.run("check", "nn.Linear", "--dtype", "float64")
    wait_until(lambda: not slurm("squeue", "--noheader"))
    assert logs(cli).count("with no job") == 2


def test_a_preempted_worker_finishes_its_case(cli, slurm):
    cli.run("slurm", 1, "--drain-timeout", "50s")
    run = start_a_case_that_waits(cli)
    slurm("sbatch", "--partition=high", "--cpus-per-task=2", "--wrap=touch urgent")
    wait_until(lambda: "Finishing the running jobs" in logs(cli))
    (cli.folder / "go").touch()
    assert cli.json("watch", run)["verdicts"] == {"pass": 1}
    wait_until((cli.folder / "urgent").exists)
    assert "PREEMPTION" in logs(cli)
