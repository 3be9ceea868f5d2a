#include "worker/supervisor.h"

#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/frames.h"
#include "common/secrets.h"
#include "common/verdicts.h"

namespace gradgate {
namespace {

constexpr absl::Duration kPulse = absl::Milliseconds(100);
// One core fills about 200 MB in this time.
constexpr absl::Duration kWeighing = absl::Milliseconds(20);
// Importing PyTorch from a cold network file system can take minutes.
constexpr absl::Duration kStartTimeout = absl::Minutes(5);
// The socket closes a moment before the exit status is there to be read.
constexpr absl::Duration kExitGrace = absl::Seconds(2);

std::vector<std::string> Environment(int threads) {
  std::vector<std::string> environment = EnvironmentWithoutSecrets();
  if (std::getenv("OMP_NUM_THREADS") == nullptr) {
    environment.push_back(absl::StrCat("OMP_NUM_THREADS=", threads));
  }
  return environment;
}

std::string SignalName(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? absl::StrCat("SIG", name) : absl::StrCat("signal ", signal);
}

}  // namespace

Supervisor::Supervisor(std::vector<std::string> command, int threads, int64_t memory_limit)
    : command_(std::move(command)), threads_(threads), memory_limit_(memory_limit) {}

Supervisor::Answer Supervisor::Warm(const Pulse& pulse) {
  if (warm()) return ready_;
  Retire();
  auto spawned = Process::Spawn(command_, Environment(threads_));
  if (!spawned.ok()) return ResultOf({}, v1::VERDICT_ERROR, spawned.status().message());
  process_ = *std::move(spawned);
  Answer answer = Await("start-up", kStartTimeout, pulse);
  if (auto* failure = std::get_if<v1::Result>(&answer)) {
    failure->set_verdict(v1::VERDICT_ERROR);
  } else {
    ready_ = std::get<v1::ExecutorReply>(answer);
  }
  return answer;
}

Supervisor::Answer Supervisor::Ask(const v1::ExecutorRequest& request, absl::Duration timeout,
                                   const Pulse& pulse) {
  process_->TakeOutput();
  // If this fails, so does the read that follows.
  WriteFrame(process_->socket(), request);
  const bool timing = request.has_sample() || request.has_inspect();
  return Await(request.has_discover() ? "loading" : timing ? "timing" : "set-up", timeout, pulse);
}

Supervisor::Answer Supervisor::Await(std::string stage, absl::Duration timeout,
                                     const Pulse& pulse) {
  const absl::Time deadline = absl::Now() + timeout;
  while (true) {
    const Process::Event event = process_->Wait(memory_limit_ > 0 ? kWeighing : kPulse);
    if (event == Process::Event::kExited) return Autopsy(stage);
    if (std::optional<v1::Result> ended = Weigh(stage)) return *std::move(ended);
    if (event == Process::Event::kReadable) {
      v1::ExecutorReply reply;
      if (!ReadFrame(process_->socket(), reply)) return Autopsy(stage);
      if (!reply.has_stage()) {
        if (reply.spoiled()) Retire();
        return reply;
      }
      stage = reply.stage();
    } else if (absl::Now() > deadline) {
      return Bury(v1::VERDICT_TIMEOUT,
                  absl::StrCat("no answer after ", absl::FormatDuration(timeout), ", in ", stage));
    }
    if (!pulse()) return Bury(v1::VERDICT_ERROR, "abandoned");
  }
}

std::optional<v1::Result> Supervisor::Weigh(const std::string& stage) {
  if (memory_limit_ == 0 || absl::Now() < next_weighing_) return std::nullopt;
  next_weighing_ = absl::Now() + kWeighing;
  const int64_t held = process_->PrivateBytes();
  if (held <= memory_limit_) return std::nullopt;
  return Bury(v1::VERDICT_CRASH,
              absl::StrCat("held ", held >> 20, " MiB of memory in ", stage,
                           ", over the worker's --memory-limit of ", memory_limit_ >> 20, " MiB"));
}

v1::Result Supervisor::Bury(v1::Verdict verdict, const std::string& message) {
  // Asks a Python executor to print where it is.
  if (verdict == v1::VERDICT_TIMEOUT) process_->Signal(SIGUSR1);
  process_->End(verdict == v1::VERDICT_TIMEOUT ? kPulse : absl::ZeroDuration());
  v1::Result result = ResultOf({}, verdict, message);
  result.set_output(process_->TakeOutput());
  Retire();
  return result;
}

v1::Result Supervisor::Autopsy(const std::string& stage) {
  const int status = process_->End(kExitGrace);
  if (!WIFSIGNALED(status)) {
    return Bury(v1::VERDICT_CRASH,
                absl::StrCat("exited with status ", WEXITSTATUS(status), " in ", stage));
  }
  const std::string signal = SignalName(WTERMSIG(status));
  v1::Result result = Bury(
      v1::VERDICT_CRASH,
      absl::StrCat("killed by ", signal, " in ", stage,
                   WTERMSIG(status) == SIGKILL ? ", most likely for running out of memory" : ""));
  result.set_signal(signal);
  return result;
}

}  // namespace gradgate
