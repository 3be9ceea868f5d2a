#include "worker/slot.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/limits.h"
#include "common/verdicts.h"

namespace gradgate {
namespace {

// Also how soon a cancelled job stops.
constexpr absl::Duration kHeartbeatInterval = absl::Milliseconds(450);
constexpr double kPollSeconds = 1;
constexpr absl::Duration kRetryPause = absl::Milliseconds(100);
constexpr absl::Duration kLastingFailure = absl::Seconds(3);
// Short jobs are leased in batches that take about this long, so that they share a write to disk.
constexpr absl::Duration kBatchTime = absl::Milliseconds(100);
constexpr int kMaxBatch = 512;
// Switching runs restarts an executor that holds a run's code, so a slot prefers its current run
// for this long.
constexpr absl::Duration kMinTimeOnRun = absl::Seconds(5);
// A batch ends when its reports reach kBatchBytes, so that one more outcome always fits in the
// message.
constexpr size_t kBatchBytes = 4 << 20;
constexpr size_t kMaxOutcomeBytes = kMaxMessageBytes - 2 * kBatchBytes;

}  // namespace

Slot::Slot(Shared& shared, const Executor::Options& options)
    : shared_(shared),
      runner_(
          options, [this] { return Heartbeat(); },
          [this](const std::string& digest) { return Fetch(digest); }) {
  request_.set_slot(options.slot);
}

void Slot::Serve(const v1::Worker& worker) {
  *request_.mutable_worker() = worker;
  int batch = 1;
  while (!shared_.drain.stop_requested()) {
    if (!Exchange(batch, shared_.drain.get_token()).ok()) {
      if (!shared_.drain.stop_requested()) absl::SleepFor(kRetryPause);
    } else if (leases_.empty()) {
      batch = 1;
      if (worker.pool().empty()) runner_.PrepareForNextRun();
    } else {
      const absl::Time start = absl::Now();
      const int leased = static_cast<int>(leases_.size());
      RunLeases();
      const double fitting = leased * absl::FDivDuration(kBatchTime, absl::Now() - start);
      batch = static_cast<int>(std::clamp<double>(fitting, 1, std::min(2 * leased, kMaxBatch)));
    }
  }
  Leave();
}

void Slot::Leave() {
  ReleaseAllBut(0);
  request_.set_leaving(true);
  // Retry only to deliver results. A lease that is not given back expires by itself.
  while (absl::IsUnavailable(Exchange(0, {})) && !request_.reports().empty() &&
         !shared_.stop.stop_requested()) {
    absl::SleepFor(kRetryPause);
  }
}

void Slot::RunLeases() {
  ++shared_.busy;
  while (!leases_.empty() && !shared_.drain.stop_requested() && report_bytes_ < kBatchBytes) {
    // A heartbeat may release later leases while this one runs, but never this one.
    const v1::WorkResponse::Lease& lease = leases_.front();
    if (std::optional<v1::JobOutcome> outcome = runner_.Run(lease.job())) {
      AddReport(lease, *std::move(outcome));
    } else {
      *request_.add_released() = lease.attempt();
    }
    leases_.pop_front();
    running_job_revoked_ = false;
  }
  ReleaseAllBut(0);
  shared_.last_busy = absl::ToUnixMicros(absl::Now());
  --shared_.busy;
}

void Slot::AddReport(const v1::WorkResponse::Lease& lease, v1::JobOutcome outcome) {
  if (outcome.ByteSizeLong() > kMaxOutcomeBytes) {
    outcome.Clear();
    *outcome.add_results() =
        ResultOf(TaskOf(lease.job(), "", v1::MODE_UNSPECIFIED), v1::VERDICT_ERROR,
                 absl::StrCat("what the job found takes over ", kMaxOutcomeBytes >> 20, " MiB"));
  }
  for (v1::Result& result : *outcome.mutable_results()) result.set_worker(request_.worker().id());
  v1::WorkRequest::Report& report = *request_.add_reports();
  *report.mutable_attempt() = lease.attempt();
  *report.mutable_outcome() = std::move(outcome);
  report_bytes_ += report.ByteSizeLong();
}

void Slot::ReleaseAllBut(size_t kept) {
  for (; leases_.size() > kept; leases_.pop_back())
    *request_.add_released() = leases_.back().attempt();
}

bool Slot::Heartbeat() {
  if (request_.has_worker() && absl::Now() > next_heartbeat_) {
    // The batch is slower than expected, so give the rest of it back for other slots.
    ReleaseAllBut(1);
    Exchange(0, shared_.stop.get_token()).IgnoreError();
  }
  return !running_job_revoked_ &&
         !(leases_.empty() ? shared_.drain : shared_.stop).stop_requested();
}

absl::Status Slot::Exchange(int want, const std::stop_token& stop) {
  request_.clear_held();
  for (const auto& lease : leases_) *request_.add_held() = lease.attempt();
  request_.set_want(want);
  request_.set_wait_seconds(kPollSeconds);
  request_.set_prefer_known_run(runner_.holds_files() &&
                                absl::Now() - run_started_ < kMinTimeOnRun);
  auto response = shared_.connection->Work(request_, stop);
  const absl::Time now = absl::Now();
  next_heartbeat_ = now + (response.ok() ? kHeartbeatInterval : kRetryPause / 2);
  if (!stop.stop_requested()) shared_.observer(response.status());
  request_.set_missed_answer(!response.ok());
  if (!response.ok()) {
    if (!stop.stop_requested()) NoteFailure(response.status(), now);
    return response.status();
  }

  failing_since_ = absl::InfiniteFuture();
  request_.clear_reports();
  report_bytes_ = 0;
  request_.clear_released();
  running_job_revoked_ |= !response->revoked().empty();
  if (response->has_spec()) {
    request_.set_known_run(response->run());
    runner_.SetRun(response->spec());
  }
  if (!response->leases().empty() && (response->has_spec() || !request_.prefer_known_run())) {
    run_started_ = now;
  }
  for (auto& lease : *response->mutable_leases()) leases_.push_back(std::move(lease));
  return absl::OkStatus();
}

void Slot::NoteFailure(const absl::Status& status, absl::Time now) {
  failing_since_ = std::min(failing_since_, now);
  if (now - failing_since_ < kLastingFailure) return;
  const std::scoped_lock lock(shared_.mutex);
  shared_.lasting_failure = status;
}

absl::StatusOr<v1::Chunk> Slot::Fetch(const std::string& digest) {
  v1::Chunk request;
  request.set_digest(digest);
  while (Heartbeat()) {
    auto chunk = shared_.connection->GetChunk(request, shared_.stop.get_token());
    if (!absl::IsUnavailable(chunk.status())) return chunk;
    absl::SleepFor(kRetryPause);
  }
  return absl::CancelledError("abandoned");
}

}  // namespace gradgate
