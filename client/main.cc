#include <iostream>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "client/arguments.h"
#include "client/browse.h"
#include "client/commands.h"
#include "client/completion.h"
#include "client/daemons.h"
#include "client/doctor.h"
#include "client/exit_status.h"
#include "client/interrupt.h"
#include "client/slurm.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace gradgate {
namespace {

absl::StatusOr<int> Print(const absl::StatusOr<std::string>& text) {
  RETURN_IF_ERROR(text.status());
  std::cout << *text;
  return kExitOk;
}

absl::StatusOr<int> Run(int argc, const char* const* argv) {
  // gRPC's own log says again, less clearly, what the statuses say.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
  if (argc == 3 && argv[1] == kCompleteCommand) return Print(Completions(argv[2]));
  ASSIGN_OR_RETURN(const Arguments arguments, ParseArguments(argc, argv));
  if (arguments.command.empty()) return kExitOk;
  const std::stop_source stop = StopOnSignals();
  if (arguments.command == "completion") return Print(CompletionScript(arguments.shell));
  if (arguments.command == "doctor") return RunDoctor(arguments, stop.get_token());
  if (arguments.command == "report") return RunReport(arguments, stop.get_token());
  if (arguments.command == "browse") return RunBrowse(arguments, stop.get_token());
  if (arguments.command == "server") return RunServer(arguments, stop.get_token());
  if (arguments.command == "slurm") return RunSlurm(arguments);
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
