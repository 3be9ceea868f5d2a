#include "worker/executors.h"

#include "common/limits.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/verdicts.h"

namespace gradgate {
namespace {

// A file may compile its extension when it is imported.
constexpr absl::Duration kDefaultLoadTimeout = absl::Minutes(10);

}  // namespace

Executors::Host Executors::HostOf(const std::string& selector) {
  return Selector::KindOf(selector) == Selector::Kind::kPython ? Host::kPython : Host::kNative;
}

Executors::Executors(Options options, Supervisor::Pulse pulse, Workspace::Fetch fetch)
    : options_(std::move(options)), pulse_(std::move(pulse)), fetch_(std::move(fetch)) {}

void Executors::Adopt(v1::Bundle bundle) {
  for (auto& [command, executor] : executors_) {
    if (std::exchange(executor.holds_users_code, false)) executor.supervisor.Retire();
    executor.set_up = false;
    executor.loaded_files.clear();
  }
  workspace_.reset();
  bundle_ = std::move(bundle);
}

void Executors::Configure(const v1::Options& options) {
  run_options_ = options;
  for (auto& [command, executor] : executors_) executor.set_up = false;
}

void Executors::Refresh() {
  Adopt(bundle_);
  for (auto& [command, executor] : executors_) executor.supervisor.Warm(pulse_);
}

absl::Duration Executors::timeout() const {
  const double chosen = run_options_.timeout_seconds();
  return absl::Seconds(chosen > 0 ? chosen : kDefaultTimeoutSeconds);
}

Executors::Executor& Executors::ExecutorFor(Host host) {
  const auto& command = host == Host::kPython ? options_.commands.python : options_.commands.native;
  if (const auto found = executors_.find(command); found != executors_.end()) return found->second;
  return executors_
      .emplace(command, Executor{Supervisor(command, options_.threads, options_.memory_limit)})
      .first->second;
}

absl::Status Executors::SetUp(v1::ExecutorRequest::Setup& setup) {
  *setup.mutable_options() = run_options_;
  setup.set_slot(options_.slot);
  if (bundle_.files().empty()) return absl::OkStatus();
  if (!workspace_) {
    ASSIGN_OR_RETURN(workspace_, Workspace::Create(bundle_, options_.use_origin, fetch_));
  }
  setup.set_working_folder(workspace_->folder() / bundle_.working_folder());
  for (const auto& [name, path] : bundle_.named()) {
    (*setup.mutable_files())[name] = workspace_->folder() / path;
  }
  return absl::OkStatus();
}

Supervisor::Answer Executors::Ask(Host host, v1::ExecutorRequest request, absl::Duration timeout) {
  if (!pulse_()) return ResultOf({}, v1::VERDICT_ERROR, "abandoned");
  Executor& executor = ExecutorFor(host);
  if (!executor.supervisor.warm()) {
    executor.set_up = false;
    executor.loaded_files.clear();
    Supervisor::Answer started = executor.supervisor.Warm(pulse_);
    if (std::holds_alternative<v1::Result>(started)) return started;
  }
  if (!executor.set_up) {
    const absl::Status status = SetUp(*request.mutable_setup());
    if (!status.ok()) return ResultOf({}, v1::VERDICT_ERROR, status.message());
    executor.set_up = true;
    executor.holds_users_code = workspace_ != nullptr;
  }
  return executor.supervisor.Ask(request, timeout, pulse_);
}

Supervisor::Answer Executors::Discover(Host host, const std::string& selector) {
  v1::ExecutorRequest request;
  request.set_discover(selector);
  return Ask(host, request, run_options_.timeout_seconds() > 0 ? timeout() : kDefaultLoadTimeout);
}

std::optional<v1::Result> Executors::Load(Host host, const std::string& subject) {
  Executor& executor = ExecutorFor(host);
  // With no file, there is still the executor to start.
  const std::string file = Selector::Parse(subject).value_or(Selector()).file;
  if (executor.supervisor.warm() && (file.empty() || executor.loaded_files.contains(file))) {
    return std::nullopt;
  }
  Supervisor::Answer loaded = Discover(host, subject);
  if (auto* failure = std::get_if<v1::Result>(&loaded)) return *failure;
  executor.loaded_files.insert(file);
  return std::nullopt;
}

}  // namespace gradgate
