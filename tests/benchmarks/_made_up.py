"""Fills a server's store quickly, as a worker that answers every job with copies of real results."""

import importlib
import random
import subprocess
import sys

import grpc
from google.protobuf import json_format

from tests.support.planted import write_cases
from tests.support.service import ROOT

CASES = 8
DTYPES = ["DTYPE_FLOAT64", "DTYPE_FLOAT32", "DTYPE_BFLOAT16"]


class MadeUpWorker:
    def __init__(self, cli):
        """`cli` must have no server yet: the real results come from local runs."""
        protos = [path.relative_to(ROOT) for path in (ROOT / "proto").glob("*.proto")]
        outputs = [f"--python_out={cli.folder}", f"--grpc_python_out={cli.folder}"]
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *protos]
        subprocess.run(protoc, cwd=ROOT, check=True)
        sys.path.append(str(cli.folder))
        self.api = importlib.import_module("proto.service_pb2")
        self.cli = cli
        self.random = random.Random(0)
        write_cases(cli.folder / "cases.py", "declare('wrong', 2, slope=3)")
        self.passed, self.failed, self.timed = (
            json_format.ParseDict(
                cli.json(*command.split(), status=None)["results"][0],
                importlib.import_module("proto.run_pb2").Result(),
            )
            for command in ["check nn.Linear/default", "check cases.py", "bench nn.ReLU/default"]
        )

    def check(self, subjects):
        """A run of CASES * len(DTYPES) results for each subject, of which one in 100 fails."""
        return self._run(
            {"dtypes": DTYPES, "options": {"action": "ACTION_CHECK"}},
            subjects,
            CASES,
            lambda: self.failed if self.random.random() < 0.01 else self.passed,
        )

    def bench(self, subjects):
        """A run of three timings for each subject, which scatter by 2%."""

        def scattered():
            result = type(self.timed)()
            result.CopyFrom(self.timed)
            for timing in result.timings:
                timing.median_seconds *= self.random.gauss(1, 0.02)
            return result

        return self._run({"options": {"action": "ACTION_BENCH"}}, subjects, 1, scattered)

    def _run(self, spec, subjects, cases, model):
        channel = grpc.insecure_channel(self.cli.address, [("grpc.enable_http_proxy", 0)])
        stub = importlib.import_module("proto.service_pb2_grpc").CoordinatorStub(channel)
        token = [("authorization", f"Bearer {(self.cli.home / 'token').read_text().strip()}")]
        submission = self.api.SubmitRunRequest(spec={"selectors": ["*"], **spec})
        run = stub.SubmitRun(submission, metadata=token)
        worker = {"id": "made-up", "devices": ["cpu"], "slots": 1}
        request = self.api.WorkRequest(worker=worker, want=32)
        while leases := stub.Work(request, metadata=token).leases:
            del request.reports[:]
            for lease in leases:
                job, outcome = lease.job, request.reports.add(attempt=lease.attempt).outcome
                for number in range(0 if job.subject else subjects):
                    outcome.subjects.add(name=f"op{number}", cases=map(str, range(cases)))
                for case in job.cases:
                    outcome.results.append(model())
                    result = outcome.results[-1]
                    result.subject, result.case, result.dtype = job.subject, case, job.dtype
        channel.close()
        return run.id
