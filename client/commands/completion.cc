#include "client/completion.h"

#include <iostream>

#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

class CompletionCommand : public Command {
 public:
  CompletionCommand()
      : Command("completion", "Print a shell's completion script",
                "completion bash > ~/.local/share/bash-completion/completions/gradgate\n"
                "completion fish > ~/.config/fish/completions/gradgate.fish") {
    Add({.names = "SHELL", .target = &shell_, .help = "bash, zsh or fish", .required = true});
  }

  absl::StatusOr<int> Run(const Context& /*context*/) override {
    ASSIGN_OR_RETURN(const std::string script, CompletionScript(shell_));
    std::cout << script;
    return kExitOk;
  }

 private:
  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> MakeCompletionCommand() { return std::make_unique<CompletionCommand>(); }

}  // namespace gradgate
