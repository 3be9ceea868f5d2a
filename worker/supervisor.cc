#include "worker/supervisor.h"

#include <sys/wait.h>

#include <csignal>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/frames.h"
#include "common/secrets.h"
#include "common/text.h"
#include "common/verdicts.h"

namespace gradgate {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);
// A short command ends while its other executors are still starting, and must not wait for them.
constexpr absl::Duration kStartUpPollInterval = absl::Milliseconds(5);
// One core fills about 200 MB in this time.
constexpr absl::Duration kMemoryCheckInterval = absl::Milliseconds(20);
// Importing PyTorch from a cold network file system can take minutes.
constexpr absl::Duration kStartTimeout = absl::Minutes(5);
// The socket closes a moment before the exit status is available.
constexpr absl::Duration kExitGrace = absl::Seconds(2);
// A longer gap between two polls means that this process was suspended.
constexpr absl::Duration kLongestPoll = absl::Seconds(1);
constexpr const char* kStartUp = "start-up";

std::vector<std::string> Environment(int threads) {
  std::vector<std::string> environment = EnvironmentWithoutSecrets();
  if (std::getenv("OMP_NUM_THREADS") == nullptr) {
    environment.push_back(absl::StrCat("OMP_NUM_THREADS=", threads));
  }
  return environment;
}

// glibc has no function for this before 2.32. These are the signals that end a process by default.
std::string SignalName(int signal) {
  static const std::map<int, const char*> kNames = {
      {SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},
      {SIGFPE, "SIGFPE"},   {SIGHUP, "SIGHUP"},   {SIGILL, "SIGILL"},
      {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"},
      {SIGPOLL, "SIGPOLL"}, {SIGPROF, "SIGPROF"}, {SIGPWR, "SIGPWR"},
      {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGSTKFLT, "SIGSTKFLT"},
      {SIGSYS, "SIGSYS"},   {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"},
      {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}, {SIGVTALRM, "SIGVTALRM"},
      {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  const auto found = kNames.find(signal);
  return found != kNames.end() ? found->second : absl::StrCat("signal ", signal);
}

std::string ExitText(int status, const std::string& stage) {
  return absl::StrCat("exited with status ", status, " in ", stage);
}

// An executor that cannot use its Python or PyTorch prints one line and exits with status 1. An old
// PyTorch may print warnings before that line.
absl::Status StartUpError(const v1::Result& failure) {
  const std::string_view output = absl::StripAsciiWhitespace(failure.output());
  const std::string_view last_line = output.substr(output.rfind('\n') + 1);
  if (failure.message() == ExitText(1, kStartUp) && !output.empty() &&
      (last_line == output || last_line.starts_with("gradgate needs "))) {
    return absl::FailedPreconditionError(last_line);
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "the executor did not start: ", failure.message(), output.empty() ? "" : "\n", output));
}

}  // namespace

Supervisor::Supervisor(std::vector<std::string> command, int threads, int64_t memory_limit)
    : command_(std::move(command)), threads_(threads), memory_limit_(memory_limit) {}

void Supervisor::Launch() {
  if (process_ && (starting_ || ready())) return;
  Stop();
  auto spawned = Process::Spawn(command_, Environment(threads_));
  spawn_status_ = spawned.status();
  if (spawned.ok()) process_ = *std::move(spawned);
  starting_ = true;
}

absl::StatusOr<v1::ExecutorReply::Ready> Supervisor::AwaitReady(const StillWanted& wanted) {
  Launch();
  if (!spawn_status_.ok()) {
    return absl::FailedPreconditionError(absl::StrCat(
        spawn_status_.message(), "; name a Python that has PyTorch with --python PATH"));
  }
  if (!starting_) return description_;
  const Answer answer = AwaitReply(kStartUp, kStartTimeout, kStartTimeout, wanted);
  starting_ = false;
  if (const auto* failure = std::get_if<v1::Result>(&answer)) return StartUpError(*failure);
  return description_ = std::get<v1::ExecutorReply>(answer).ready();
}

Supervisor::Answer Supervisor::Ask(const v1::ExecutorRequest& request, absl::Duration timeout,
                                   const StillWanted& wanted, absl::Duration silence) {
  process_->TakeOutput();
  // If this fails, so does the read that follows.
  WriteFrame(process_->socket(), request);
  const bool timing = request.has_sample() || request.has_inspect();
  return AwaitReply(request.has_discover() ? "loading"
                    : timing               ? "timing"
                                           : "set-up",
                    timeout, silence, wanted);
}

Supervisor::Answer Supervisor::AwaitReply(std::string stage, absl::Duration timeout,
                                          absl::Duration silence, const StillWanted& wanted) {
  so_far_.Clear();
  swept_.Clear();
  too_large_.Clear();
  absl::Duration interval = memory_limit_ > 0 ? kMemoryCheckInterval : kPollInterval;
  if (starting_) interval = kStartUpPollInterval;
  absl::Duration waited, last_heard;
  for (absl::Time polled = absl::Now();;) {
    const Process::Event event = process_->Wait(interval);
    const absl::Time now = absl::Now();
    waited += std::min(now - std::exchange(polled, now), kLongestPoll);
    if (event == Process::Event::kExited) return DescribeExit(stage);
    if (event == Process::Event::kReadable) {
      v1::ExecutorReply reply;
      if (!ReadFrame(process_->socket(), reply)) return DescribeExit(stage);
      if (!reply.has_stage()) {
        if (std::optional<v1::Result> ended = EnforceMemoryLimit(stage)) return *std::move(ended);
        if (reply.spoiled()) Stop();
        return reply;
      }
      stage = reply.stage();
      *swept_.mutable_sizes() = reply.swept_sizes();
      if (reply.has_so_far()) so_far_ = reply.so_far();
      last_heard = waited;
    }
    if (std::optional<v1::Result> ended = EnforceMemoryLimit(stage)) return *std::move(ended);
    if (waited > timeout) return TimeOut(timeout, stage);
    if (waited - last_heard > silence) return TimeOut(silence, stage);
    if (!wanted()) return Kill(v1::VERDICT_ERROR, "abandoned");
  }
}

v1::Result Supervisor::TimeOut(absl::Duration limit, const std::string& stage) {
  v1::Result result =
      Kill(v1::VERDICT_TIMEOUT,
           absl::StrCat("no answer after ", absl::FormatDuration(limit), ", in ", stage));
  if (so_far_.verdict() == v1::VERDICT_UNSPECIFIED) return result;
  result.set_verdict(so_far_.verdict());
  result.set_message(Tail(absl::StrCat(result.message(), "\n", so_far_.message(),
                                       "\nA longer --timeout would settle it.")));
  return result;
}

std::optional<v1::Result> Supervisor::EnforceMemoryLimit(const std::string& stage) {
  if (memory_limit_ == 0 || absl::Now() < next_memory_check_) return std::nullopt;
  next_memory_check_ = absl::Now() + kMemoryCheckInterval;
  const int64_t held = process_->PrivateBytes();
  if (held <= memory_limit_) return std::nullopt;
  too_large_ = swept_;
  return Kill(v1::VERDICT_CRASH,
              absl::StrCat("held ", held >> 20, " MiB of memory in ", stage,
                           ", over the worker's --memory-limit of ", memory_limit_ >> 20, " MiB"));
}

v1::Result Supervisor::Kill(v1::Verdict verdict, const std::string& message) {
  // SIGUSR1 makes the executor print its Python stack.
  if (verdict == v1::VERDICT_TIMEOUT) process_->Signal(SIGUSR1);
  process_->End(verdict == v1::VERDICT_TIMEOUT ? kPollInterval : absl::ZeroDuration());
  v1::Result result = so_far_;
  result.MergeFrom(ResultOf({}, verdict, message));
  result.set_output(process_->TakeOutput());
  Stop();
  return result;
}

v1::Result Supervisor::DescribeExit(const std::string& stage) {
  const int status = process_->End(kExitGrace);
  if (!WIFSIGNALED(status)) {
    return Kill(v1::VERDICT_CRASH, ExitText(WEXITSTATUS(status), stage));
  }
  if (WTERMSIG(status) == SIGKILL) too_large_ = swept_;
  const std::string signal = SignalName(WTERMSIG(status));
  v1::Result result = Kill(
      v1::VERDICT_CRASH,
      absl::StrCat("killed by ", signal, " in ", stage,
                   WTERMSIG(status) == SIGKILL ? ", most likely for running out of memory" : ""));
  result.set_signal(signal);
  return result;
}

}  // namespace gradgate
