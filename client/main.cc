#include <iostream>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "client/arguments.h"
#include "client/commands.h"
#include "client/daemons.h"
#include "client/exit_status.h"
#include "client/interrupt.h"
#include "proto/status_macros.h"
#include "proto/text.h"

namespace gradgate {
namespace {

absl::StatusOr<int> Run(int argc, const char* const* argv) {
  ASSIGN_OR_RETURN(const Arguments arguments, ParseArguments(argc, argv));
  if (arguments.command.empty()) return kExitOk;
  const std::stop_source stop = StopOnSignals();
  // gRPC's own log says again, less clearly, what the statuses say.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
  if (arguments.command == "server") return RunServer(arguments, stop.get_token());
  if (arguments.command == "worker") return RunWorker(arguments, stop);
  return RunClientCommand(arguments, stop.get_token());
}

}  // namespace
}  // namespace gradgate

int main(int argc, char** argv) {
  const absl::StatusOr<int> status = gradgate::Run(argc, argv);
  if (status.ok()) return *status;
  std::cerr << "gradgate: " << gradgate::Printable(status.status().message()) << '\n';
  return gradgate::ExitStatus(status.status());
}
