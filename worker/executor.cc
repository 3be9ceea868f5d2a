#include "worker/executor.h"

#include "common/limits.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/verdicts.h"

namespace gradgate {
namespace {

// A file may compile its extension when it is imported.
constexpr absl::Duration kDefaultLoadTimeout = absl::Minutes(10);

// Of one case's checks, after running out of memory. Each ends the sweep of one size.
constexpr int kMaxRestarts = 16;

v1::Result ErrorResult(const absl::Status& status) {
  return ResultOf({}, v1::VERDICT_ERROR, status.message());
}

}  // namespace

Executor::Executor(Options options, Supervisor::StillWanted wanted, Workspace::Fetch fetch)
    : options_(std::move(options)),
      wanted_(std::move(wanted)),
      fetch_(std::move(fetch)),
      supervisor_(options_.command, options_.threads, options_.memory_limit) {}

void Executor::SetBundle(v1::Bundle bundle) {
  if (state_.holds_users_code) supervisor_.Stop();
  state_ = {.has_timed = state_.has_timed};
  workspace_.reset();
  bundle_ = std::move(bundle);
}

void Executor::Configure(const v1::Options& options) {
  run_options_ = options;
  state_.set_up = false;
}

absl::Duration Executor::timeout() const {
  const double chosen = run_options_.timeout_seconds();
  return absl::Seconds(chosen > 0 ? chosen : kDefaultTimeoutSeconds);
}

void Executor::Launch() {
  if (supervisor_.ready()) return;
  state_ = {};
  supervisor_.Launch();
}

absl::StatusOr<v1::ExecutorReply::Ready> Executor::AwaitReady() {
  if (!supervisor_.ready()) state_ = {};
  return supervisor_.AwaitReady(wanted_);
}

void Executor::StopIfTimed() {
  if (state_.has_timed) supervisor_.Stop();
}

absl::Status Executor::FillSetup(v1::ExecutorRequest::Setup& setup) {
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

Supervisor::Answer Executor::Ask(v1::ExecutorRequest request, absl::Duration timeout,
                                 absl::Duration silence) {
  if (!wanted_()) return ResultOf({}, v1::VERDICT_ERROR, "abandoned");
  if (!supervisor_.ready()) {
    if (const auto started = AwaitReady(); !started.ok()) return ErrorResult(started.status());
  }
  if (!state_.set_up) {
    const absl::Status status = FillSetup(*request.mutable_setup());
    if (!status.ok()) return ErrorResult(status);
    state_.set_up = true;
    state_.holds_users_code = workspace_ != nullptr;
  }
  state_.has_timed |= request.has_prepare();
  return supervisor_.Ask(request, timeout, wanted_, silence);
}

Supervisor::Answer Executor::Discover(const std::string& selector) {
  v1::ExecutorRequest request;
  request.set_discover(selector);
  return Ask(request, run_options_.timeout_seconds() > 0 ? timeout() : kDefaultLoadTimeout);
}

std::optional<v1::Result> Executor::Load(const std::string& subject) {
  const std::string file = Selector::Parse(subject).value_or(Selector()).file;
  if (supervisor_.ready() && (file.empty() || state_.loaded_files.contains(file))) {
    return std::nullopt;
  }
  Supervisor::Answer loaded = Discover(subject);
  if (auto* failure = std::get_if<v1::Result>(&loaded)) return *failure;
  state_.loaded_files.insert(file);
  return std::nullopt;
}

Executor::Checked Executor::Check(const v1::Task& task,
                                  const google::protobuf::Map<std::string, int64_t>& sizes) {
  v1::ExecutorRequest request;
  *request.mutable_task() = task;
  *request.mutable_sizes() = sizes;
  const absl::Duration limit =
      run_options_.timeout_seconds() > 0 ? timeout() : absl::Seconds(kDefaultCaseTimeoutSeconds);
  std::optional<v1::Result> failure;
  while (!(failure = Load(task.subject()))) {
    Supervisor::Answer answer = Ask(request, limit, /*silence=*/timeout());
    if (const auto* reply = std::get_if<v1::ExecutorReply>(&answer))
      return {reply->outcome().results(0), !reply->modeless()};
    failure = std::get<v1::Result>(std::move(answer));
    if (supervisor_.too_large().sizes().empty() || request.too_large_size() == kMaxRestarts) break;
    *request.add_too_large() = supervisor_.too_large();
  }
  v1::Result result = ResultOf(task, failure->verdict(), "");
  result.MergeFrom(*failure);
  result.set_torch_build(supervisor_.torch_build());
  // After a crash or a timeout, another mode would most likely do the same.
  return {std::move(result), false};
}

}  // namespace gradgate
