// gradgate's commands. Each is defined, with its options, in the file of its name.
#pragma once

#include <memory>
#include <vector>

#include "client/command.h"

namespace gradgate {

// In the order of `gradgate --help`.
std::vector<CommandGroup> AllCommands();

std::unique_ptr<Command> MakeAcceptCommand();
std::unique_ptr<Command> MakeBenchCommand();
std::unique_ptr<Command> MakeBrowseCommand();
std::unique_ptr<Command> MakeCancelCommand();
std::unique_ptr<Command> MakeCertsCommand();
std::unique_ptr<Command> MakeCheckCommand();
std::unique_ptr<Command> MakeCompareCommand();
std::unique_ptr<Command> MakeCompletionCommand();
std::unique_ptr<Command> MakeDoctorCommand();
std::unique_ptr<Command> MakeHistoryCommand();
std::unique_ptr<Command> MakeListCommand();
std::unique_ptr<Command> MakeMuteCommand();
std::unique_ptr<Command> MakeReplayCommand();
std::unique_ptr<Command> MakeReportCommand();
std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeRunsCommand();
std::unique_ptr<Command> MakeScheduleCommand();
std::unique_ptr<Command> MakeServerCommand();
std::unique_ptr<Command> MakeShowCommand();
std::unique_ptr<Command> MakeSlurmCommand();
std::unique_ptr<Command> MakeStoreCommand();
std::unique_ptr<Command> MakeTokenCommand();
std::unique_ptr<Command> MakeUnmuteCommand();
std::unique_ptr<Command> MakeWatchCommand();
std::unique_ptr<Command> MakeWorkerCommand();
std::unique_ptr<Command> MakeWorkersCommand();

}  // namespace gradgate
