#include "client/daemons.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "client/exit_status.h"
#include "client/git.h"
#include "client/home.h"
#include "client/interrupt.h"
#include "client/request.h"
#include "proto/status_macros.h"
#include "server/coordinator.h"
#include "worker/worker.h"

namespace gradgate {

absl::StatusOr<int> RunServer(const Arguments& arguments, const std::stop_token& stop) {
  Coordinator::Options options{.store = arguments.fleet.store,
                               .listen = arguments.fleet.listen,
                               .http = arguments.fleet.http,
                               .days_kept = arguments.fleet.keep_days};
  if (options.store.empty()) {
    ASSIGN_OR_RETURN(options.store, DefaultStore());
  }
  ASSIGN_OR_RETURN(options.token, Token());
  ASSIGN_OR_RETURN(const auto coordinator, Coordinator::Start(options));
  coordinator->FireSchedules("", CheckOut);
  std::cout << "Listening on " << coordinator->address() << ", with metrics at http://"
            << coordinator->http_address() << "/metrics\n"
            << std::flush;
  WaitFor(stop);
  return kExitOk;
}

absl::StatusOr<int> RunWorker(const Arguments& arguments, std::stop_source stop) {
  if (arguments.server.empty())
    return absl::InvalidArgumentError("a worker needs --server HOST:PORT");
  ASSIGN_OR_RETURN(const std::string token, Token());
  Worker::Options options{.commands = ExecutorCommands::Find(arguments.python),
                          .slots = arguments.slots > 0 ? arguments.slots : UsableCores()};
  ASSIGN_OR_RETURN(options.labels, ParsePairs(arguments.labels, "--label"));

  absl::Mutex mutex;
  absl::Status last;
  options.observer = [&](const absl::Status& status) {
    const absl::MutexLock lock(mutex);
    if (status.code() == last.code() || absl::IsUnauthenticated(last)) return;
    last = status;
    if (absl::IsUnauthenticated(status)) {
      stop.request_stop();
    } else {
      std::cerr << (status.ok() ? "Connected again\n"
                                : absl::StrCat("gradgate: ", status.message(), "; retrying\n"));
    }
  };
  {
    ASSIGN_OR_RETURN(const auto worker,
                     Worker::Start({arguments.server, token}, options, stop.get_token()));
    const v1::Worker& about = worker->description();
    std::cout << absl::StrCat("Worker ", about.id(), " offers ",
                              absl::StrJoin(about.devices(), ", "), " in ", about.slots(),
                              " slots, on PyTorch ", about.torch_build(), "\n")
              << std::flush;
    WaitFor(stop.get_token());
  }
  if (absl::IsUnauthenticated(last)) return last;
  return kExitOk;
}

}  // namespace gradgate
