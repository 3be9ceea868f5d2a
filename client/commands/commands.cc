#include "client/commands/commands.h"

#include <initializer_list>

namespace gradgate {

std::vector<CommandGroup> AllCommands() {
  std::vector<CommandGroup> groups;
  const auto add = [&](const char* heading,
                       std::initializer_list<std::unique_ptr<Command> (*)()> factories) {
    CommandGroup& group = groups.emplace_back(heading);
    for (const auto make : factories) group.commands.push_back(make());
  };
  add("CHECKS", {MakeCheckCommand, MakeListCommand, MakeReplayCommand});
  add("TIMINGS", {MakeBenchCommand, MakeCompareCommand, MakeHistoryCommand, MakeAcceptCommand,
                  MakeMuteCommand, MakeUnmuteCommand});
  add("SUITES", {MakeRunCommand, MakeScheduleCommand});
  add("STORED RUNS", {MakeRunsCommand, MakeShowCommand, MakeWatchCommand, MakeCancelCommand,
                      MakeReportCommand, MakeBrowseCommand});
  add("FLEET", {MakeServerCommand, MakeWorkerCommand, MakeSlurmCommand, MakeCertsCommand,
                MakeTokenCommand, MakeStoreCommand, MakeWorkersCommand});
  add("SET-UP", {MakeDoctorCommand, MakeCompletionCommand});
  return groups;
}

}  // namespace gradgate
