#include "client/bundle/subprocess.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/secrets.h"
#include "common/status_macros.h"
#include "worker/process.h"

namespace gradgate {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);
// The socket closes a moment before the exit status is available.
constexpr absl::Duration kExitGrace = absl::Seconds(5);

// Returns false once the program has closed its end.
bool AppendData(const Process& process, std::string& data) {
  std::array<char, BUFSIZ> buffer;
  const ssize_t size = TEMP_FAILURE_RETRY(read(process.socket(), buffer.data(), buffer.size()));
  if (size > 0) data.append(buffer.data(), size);
  return size > 0;
}

}  // namespace

absl::StatusOr<ProgramResult> RunProgram(const std::string& name, std::vector<std::string> command,
                                         std::vector<std::string> environment,
                                         absl::Duration timeout, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const auto process, Process::Spawn(std::move(command), std::move(environment)));
  ProgramResult result;
  for (const absl::Time deadline = absl::Now() + timeout;;) {
    const Process::Event event = process->Wait(kPollInterval);
    // It may have written more just before it exited, so look once more.
    if (event == Process::Event::kExited && process->Wait({}) != Process::Event::kReadable) break;
    if (event == Process::Event::kReadable && !AppendData(*process, result.data)) break;
    if (stop.stop_requested()) return absl::CancelledError("stopped");
    if (absl::Now() > deadline) {
      return absl::DeadlineExceededError(
          absl::StrCat(name, " took over ", absl::FormatDuration(timeout)));
    }
  }
  result.succeeded = process->End(kExitGrace) == 0;
  result.output = absl::StripAsciiWhitespace(process->TakeOutput());
  return result;
}

std::vector<std::string> EnvironmentWithout(const std::vector<std::string>& names) {
  std::vector<std::string> environment = EnvironmentWithoutSecrets();
  std::erase_if(environment, [&](const std::string& entry) {
    return std::ranges::count(names, entry.substr(0, entry.find('='))) > 0;
  });
  return environment;
}

}  // namespace gradgate
