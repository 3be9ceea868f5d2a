#include "client/daemons.h"

#include <sys/resource.h>

#include <csignal>
#include <iostream>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/exit_status.h"
#include "client/git.h"
#include "client/home.h"
#include "client/interrupt.h"
#include "client/request.h"
#include "client/values.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "server/api/coordinator.h"
#include "worker/worker.h"

namespace gradgate {
namespace {

constexpr absl::Duration kIdleCheck = absl::Milliseconds(100);

// Each worker takes a descriptor, and the usual soft limit is 1,024.
void AllowManyConnections() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// A time, which may be zero.
absl::StatusOr<absl::Duration> TimeIn(const std::string& text, const char* flag) {
  if (text == "0" || text == "0s") return absl::ZeroDuration();
  ASSIGN_OR_RETURN(const double seconds, ParseSeconds(text, flag));
  return std::min(absl::Seconds(seconds), absl::Hours(365 * 24));
}

absl::StatusOr<Worker::Options> WorkerOptions(const Arguments& arguments) {
  Worker::Options options{.commands = ExecutorCommands::Find(arguments.python),
                          .slots = arguments.slots > 0 ? arguments.slots : UsableCores()};
  ASSIGN_OR_RETURN(const auto labels, ParsePairs(arguments.labels, "--label"));
  for (const auto& [key, value] : labels) options.labels[Tail(key)] = Tail(value);
  ASSIGN_OR_RETURN(options.drain_timeout, TimeIn(arguments.fleet.drain_timeout, "--drain-timeout"));
  if (!arguments.fleet.memory_limit.empty()) {
    ASSIGN_OR_RETURN(options.memory_limit,
                     ParseBytes(arguments.fleet.memory_limit, "--memory-limit"));
  }
  return options;
}

// Calling again would not help.
bool Refused(const absl::Status& status) {
  return absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status) ||
         absl::IsInvalidArgument(status);
}

}  // namespace

absl::StatusOr<int> RunServer(const Arguments& arguments, const std::stop_token& stop) {
  Coordinator::Options options{.listen = arguments.fleet.listen,
                               .http = arguments.fleet.http,
                               .tls = arguments.fleet.tls,
                               .days_kept = arguments.fleet.keep_days};
  ASSIGN_OR_RETURN(options.store, FleetStore(arguments.fleet.store));
  ASSIGN_OR_RETURN(options.token, Token());
  AllowManyConnections();
  // OpenSSL writes to sockets whose peer may have gone.
  std::signal(SIGPIPE, SIG_IGN);
  ASSIGN_OR_RETURN(const auto coordinator, Coordinator::Start(options));
  coordinator->FireSchedules("", CheckOut);
  std::cout << "Listening on " << coordinator->address() << ", with pages and /metrics at "
            << (options.tls.empty() ? "http://" : "https://") << coordinator->http_address() << "\n"
            << std::flush;
  WaitFor(stop);
  return kExitOk;
}

absl::StatusOr<int> RunWorker(const Arguments& arguments, std::stop_source stop) {
  if (arguments.server.empty())
    return absl::InvalidArgumentError("a worker needs --server HOST:PORT");
  ASSIGN_OR_RETURN(Worker::Options options, WorkerOptions(arguments));
  absl::Duration idle_exit = absl::InfiniteDuration();
  if (!arguments.fleet.idle_exit.empty()) {
    ASSIGN_OR_RETURN(const double seconds, ParseSeconds(arguments.fleet.idle_exit, "--idle-exit"));
    idle_exit = absl::Seconds(seconds);
  }
  ASSIGN_OR_RETURN(const Connection connection, ConnectTo(arguments.server));

  std::mutex mutex;
  absl::Status last;
  bool reached = false;
  options.observer = [&](const absl::Status& status) {
    const std::lock_guard lock(mutex);
    reached |= status.ok();
    if (status.code() == last.code() || Refused(last)) return;
    last = status;
    if (Refused(status)) {
      stop.request_stop();
    } else {
      std::cerr << (status.ok()
                        ? "Connected again\n"
                        : absl::StrCat("gradgate: ", Printable(status.message()), "; retrying\n"));
    }
  };
  bool idle = false;
  {
    const auto started = Worker::Start(connection, options, stop.get_token());
    if (!started.ok() && !stop.stop_requested()) return started.status();
    // A signal, or another slot's refusal, has cut the start short.
    if (!started.ok()) return Refused(last) ? absl::StatusOr<int>(last) : kExitOk;
    const Worker& worker = **started;
    const v1::Worker& about = worker.description();
    std::cout << absl::StrCat("Worker ", about.id(), " offers ",
                              absl::StrJoin(about.devices(), ", "), " in ", about.slots(),
                              about.slots() == 1 ? " slot" : " slots", ", on PyTorch ",
                              about.torch_build(), "\n")
              << std::flush;
    for (; !stop.stop_requested() && !idle; idle = worker.IdleTime() >= idle_exit) {
      absl::SleepFor(kIdleCheck);
    }
    if (idle) {
      std::cerr << absl::StrCat("Leaving after ", absl::FormatDuration(idle_exit),
                                " with no job\n");
    } else if (worker.IdleTime() == absl::ZeroDuration()) {
      std::cerr << absl::StrCat("Finishing the running jobs, for at most ",
                                absl::FormatDuration(options.drain_timeout),
                                "; a second signal ends them at once\n");
    }
  }
  if (Refused(last) || (idle && !reached && !last.ok())) return last;
  return kExitOk;
}

}  // namespace gradgate
