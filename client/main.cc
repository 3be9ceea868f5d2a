#include <iostream>
#include <span>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "client/command_line.h"
#include "client/commands/commands.h"
#include "client/completion.h"
#include "client/exit_status.h"
#include "client/interrupt.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace gradgate {
namespace {

absl::StatusOr<int> Run(std::span<const char* const> argv) {
  // gRPC's own log repeats, less clearly, what the statuses say.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
  const std::vector<CommandGroup> commands = AllCommands();
  if (argv.size() == 3 && argv[1] == kCompleteCommand) {
    std::cout << Completions(CommandLineSyntax(commands), argv[2]);
    return kExitOk;
  }
  Context context;
  ASSIGN_OR_RETURN(Command* const command, ParseCommandLine(commands, argv, context));
  if (command == nullptr) return kExitOk;
  context.stop = StopOnSignals();
  return command->Run(context);
}

}  // namespace
}  // namespace gradgate

int main(int argc, char** argv) {
  const absl::StatusOr<int> status = gradgate::Run({argv, argv + argc});
  if (status.ok() && !std::cout.flush()) {
    std::cerr << "gradgate: cannot write the report to standard output\n";
    return gradgate::kExitNoAnswer;
  }
  if (status.ok()) return *status;
  std::cerr << "gradgate: " << gradgate::Printable(status.status().message()) << '\n';
  return gradgate::ExitStatus(status.status());
}
