#include "engine/executor/serve.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <thread>

#include "common/frames.h"
#include "engine/executor/executor.h"
#include "engine/pytorch/torch_framework.h"
#include "engine/tensor/python.h"
#include "engine/timing/gpu.h"

namespace gradgate {
namespace {

[[noreturn]] void EndGroup() {
  // Started by hand, the process may share its group with a shell.
  if (getpgrp() == getpid()) kill(0, SIGKILL);
  _exit(1);
}

// Slurm sends SIGTERM to every process of a job. The worker then finishes its jobs, so the running
// case must not be reported as a crash. A child that the subject forked still ends.
void OutliveSigterm() {
  static const pid_t kExecutor = getpid();
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int number, siginfo_t* about, void*) {
    if (getpid() == kExecutor && about->si_pid != kExecutor) return;
    std::signal(number, SIG_DFL);
    std::raise(number);
  };
  sigaction(SIGTERM, &action, nullptr);
}

void PrepareProcess() {
  OutliveSigterm();
  fcntl(kExecutorSocket, F_SETFD, FD_CLOEXEC);
  // What a subject prints just before it crashes must not be lost in a buffer.
  setvbuf(stdout, nullptr, _IONBF, 0);
  // A crash is reported as a result, so it needs no core file.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  // When memory runs out, the kernel should kill this process rather than its worker.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // The checker frees and allocates the same sizes over and over. Returning that memory to the
  // kernel each time would cost more in page faults than the calls do.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  // A worker that was killed cannot end an executor that is stuck in a subject.
  std::thread([] {
    pollfd watched{kExecutorSocket, POLLRDHUP};
    TEMP_FAILURE_RETRY(poll(&watched, 1, -1));
    EndGroup();
  }).detach();
}

bool Receive(v1::ExecutorRequest& request) {
  const py::GilReleased released;
  return ReadFrame(kExecutorSocket, request);
}

void Send(const v1::ExecutorReply& reply) {
  if (!WriteFrame(kExecutorSocket, reply)) EndGroup();
}

}  // namespace

void Serve(Loaders loaders, const std::string& torch_version) {
  PrepareProcess();
  v1::ExecutorReply ready;
  ready.mutable_ready()->set_torch_build(torch_version);
  ready.mutable_ready()->add_devices("cpu");
  if (PyTorch().HasDevice({"cuda"})) {
    ready.mutable_ready()->add_devices("cuda");
    for (int index = 0; index < py::Import("torch.cuda", "device_count")().AsInt(); ++index) {
      const std::string uuid = timing::Gpu::At(index).uuid;
      ready.mutable_ready()->add_gpus(uuid.empty() ? "cuda" + std::to_string(index) : uuid);
    }
  }
  Send(ready);

  Executor executor(std::move(loaders), [](const Progress& progress) {
    v1::ExecutorReply reply;
    reply.set_stage(progress.stage);
    reply.mutable_swept_sizes()->insert(progress.swept_sizes.begin(), progress.swept_sizes.end());
    if (progress.so_far) *reply.mutable_so_far() = *progress.so_far;
    Send(reply);
  });
  for (v1::ExecutorRequest request; Receive(request);) {
    v1::ExecutorReply reply = executor.Answer(request);
    for (v1::Result& result : *reply.mutable_outcome()->mutable_results()) {
      result.set_torch_build(torch_version);
      if (result.has_fingerprint()) result.mutable_fingerprint()->set_torch(torch_version);
    }
    Send(reply);
  }
  EndGroup();
}

}  // namespace gradgate
