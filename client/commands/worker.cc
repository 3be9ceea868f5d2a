#include "worker/worker.h"

#include <iostream>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "client/home.h"
#include "client/shared_options.h"
#include "client/values.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace gradgate {
namespace {

constexpr absl::Duration kIdleCheckInterval = absl::Milliseconds(100);
// A year. A far longer time would overflow std::chrono's clock.
constexpr absl::Duration kMaxDrainTimeout = absl::Hours(365 * 24);

// Prints each change in the connection's state, and stops the worker if the coordinator refuses it.
// Thread-safe.
class ConnectionMonitor {
 public:
  explicit ConnectionMonitor(std::stop_source stop) : stop_(std::move(stop)) {}

  void Observe(const absl::Status& status) {
    const std::lock_guard lock(mutex_);
    ever_connected_ |= status.ok();
    if (status.code() == last_.code() || Refused(last_)) return;
    last_ = status;
    if (Refused(status)) {
      stop_.request_stop();
    } else {
      std::cerr << (status.ok()
                        ? "Connected again\n"
                        : absl::StrCat("gradgate: ", Printable(status.message()), "; retrying\n"));
    }
  }

  // An error if the worker was refused, or left idle without ever reaching a coordinator.
  absl::Status FinalStatus(bool left_idle) {
    const std::lock_guard lock(mutex_);
    return Refused(last_) || (left_idle && !ever_connected_) ? last_ : absl::OkStatus();
  }

 private:
  // Whether calling again would fail in the same way.
  static bool Refused(const absl::Status& status) {
    return absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status) ||
           absl::IsInvalidArgument(status);
  }

  std::stop_source stop_;
  std::mutex mutex_;
  absl::Status last_;
  bool ever_connected_ = false;
};

// Runs a worker until it is stopped or has been idle for `idle_exit`. Returns whether it was idle.
absl::StatusOr<bool> Serve(const Worker::Options& options, const Connection& connection,
                           absl::Duration idle_exit, const std::stop_token& stop) {
  Worker worker(options, stop);
  if (absl::Status connected = worker.Connect(connection); !connected.ok()) {
    if (stop.stop_requested()) return false;
    return connected;
  }
  const v1::Worker& about = *worker.AwaitDescription();
  std::cout << absl::StrCat("Worker ", about.id(), " offers ", absl::StrJoin(about.devices(), ", "),
                            " in ", about.slots(), about.slots() == 1 ? " slot" : " slots",
                            ", on PyTorch ", about.torch_build(), "\n")
            << std::flush;
  while (!stop.stop_requested()) {
    absl::SleepFor(kIdleCheckInterval);
    if (worker.IdleTime() >= idle_exit) {
      std::cerr << absl::StrCat("Leaving after ", absl::FormatDuration(idle_exit),
                                " with no job\n");
      return true;
    }
  }
  if (worker.IdleTime() == absl::ZeroDuration()) {
    std::cerr << absl::StrCat("Finishing the running jobs, for at most ",
                              absl::FormatDuration(options.drain_timeout),
                              "; a second signal ends them at once\n");
  }
  return false;
}

class WorkerCommand : public Command {
 public:
  WorkerCommand()
      : Command("worker", "Run jobs for a coordinator", "worker --server a:7430,b:7430 --slots 4") {
    AddWorkerOptions(*this, typed_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    if (context.server.empty())
      return absl::InvalidArgumentError("a worker needs --server HOST:PORT");
    ASSIGN_OR_RETURN(Worker::Options options, ParseOptions());
    absl::Duration idle_exit = absl::InfiniteDuration();
    if (!typed_.idle_exit.empty()) {
      ASSIGN_OR_RETURN(const double seconds, ParseSeconds(typed_.idle_exit, "--idle-exit"));
      idle_exit = absl::Seconds(seconds);
    }
    ASSIGN_OR_RETURN(const Connection connection, ConnectTo(context.server));

    ConnectionMonitor monitor(context.stop);
    options.observer = [&](const absl::Status& status) { monitor.Observe(status); };
    ASSIGN_OR_RETURN(const bool idle,
                     Serve(options, connection, idle_exit, context.stop.get_token()));
    RETURN_IF_ERROR(monitor.FinalStatus(idle));
    return kExitOk;
  }

 private:
  absl::StatusOr<Worker::Options> ParseOptions() const {
    const ExecutorOptions& executors = typed_.executors;
    Worker::Options options{.python = executors.python,
                            .slots = executors.slots > 0 ? executors.slots : UsableCores()};
    google::protobuf::Map<std::string, std::string> labels;
    RETURN_IF_ERROR(ParseLabels(typed_.labels, "--label", labels));
    options.labels.insert(labels.begin(), labels.end());
    if (typed_.drain_timeout != "0" && typed_.drain_timeout != "0s") {
      ASSIGN_OR_RETURN(const double seconds, ParseSeconds(typed_.drain_timeout, "--drain-timeout"));
      options.drain_timeout = std::min(absl::Seconds(seconds), kMaxDrainTimeout);
    }
    if (!typed_.memory_limit.empty()) {
      ASSIGN_OR_RETURN(options.memory_limit, ParseBytes(typed_.memory_limit, "--memory-limit"));
    }
    return options;
  }

  WorkerOptions typed_;
};

}  // namespace

std::unique_ptr<Command> MakeWorkerCommand() { return std::make_unique<WorkerCommand>(); }

}  // namespace gradgate
