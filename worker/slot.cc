#include "worker/slot.h"

#include <algorithm>

#include "absl/time/clock.h"

namespace gradgate {
namespace {

// Also how soon a cancelled job stops.
constexpr absl::Duration kHeartbeat = absl::Milliseconds(500);
constexpr double kPollSeconds = 1;
constexpr absl::Duration kRetryPause = absl::Milliseconds(100);
// Short jobs are leased in batches that take about this long, so that they share a write to disk.
constexpr absl::Duration kBatchTime = absl::Milliseconds(100);
constexpr int kMaxBatch = 128;
// Changing runs may cost a new executor, so a slot stays with one for this long.
constexpr absl::Duration kTurn = absl::Seconds(5);

}  // namespace

Slot::Slot(Connection connection, JobRunner::Options options, std::stop_token stop,
           Observer observer)
    : connection_(std::move(connection)),
      stop_(std::move(stop)),
      observer_(std::move(observer)),
      runner_(
          std::move(options), [this] { return Pulse(); },
          [this](const std::string& digest) { return Fetch(digest); }) {}

void Slot::Serve(const v1::Worker& worker) {
  *request_.mutable_worker() = worker;
  int batch = 1;
  while (!stop_.stop_requested()) {
    if (!Exchange(batch, stop_).ok()) {
      if (!stop_.stop_requested()) absl::SleepFor(kRetryPause);
    } else if (leases_.empty()) {
      batch = 1;
      if (worker.pool().empty()) runner_.Refresh();
    } else {
      const absl::Time start = absl::Now();
      const int leased = static_cast<int>(leases_.size());
      RunLeases();
      const double fitting = leased * absl::FDivDuration(kBatchTime, absl::Now() - start);
      batch = static_cast<int>(std::clamp<double>(fitting, 1, std::min(2 * leased, kMaxBatch)));
    }
  }
  ReleaseAllBut(0);
  request_.set_leaving(true);
  // If this is lost, the leases expire instead.
  Exchange(0, {}).IgnoreError();
}

void Slot::RunLeases() {
  while (!leases_.empty() && !stop_.stop_requested()) {
    const v1::WorkResponse::Lease lease = leases_.front();
    if (std::optional<v1::JobOutcome> outcome = runner_.Run(lease.job())) {
      for (v1::Result& result : *outcome->mutable_results())
        result.set_worker(request_.worker().id());
      v1::WorkRequest::Report& report = *request_.add_reports();
      *report.mutable_attempt() = lease.attempt();
      *report.mutable_outcome() = *std::move(outcome);
    } else {
      *request_.add_released() = lease.attempt();
    }
    leases_.pop_front();
    running_job_revoked_ = false;
  }
}

void Slot::ReleaseAllBut(size_t kept) {
  for (; leases_.size() > kept; leases_.pop_back())
    *request_.add_released() = leases_.back().attempt();
}

bool Slot::Pulse() {
  if (request_.has_worker() && absl::Now() - last_call_ > kHeartbeat) {
    // The batch has proved slow, so others may have the rest of it.
    ReleaseAllBut(1);
    Exchange(0, stop_).IgnoreError();
  }
  return !stop_.stop_requested() && !running_job_revoked_;
}

absl::Status Slot::Exchange(int want, const std::stop_token& stop) {
  request_.clear_held();
  for (const auto& lease : leases_) *request_.add_held() = lease.attempt();
  request_.set_want(want);
  request_.set_wait_seconds(kPollSeconds);
  request_.set_prefer_known_run(absl::Now() - run_adopted_ < kTurn);
  auto response = connection_.Call(&Connection::Stub::Work, request_, stop);
  last_call_ = absl::Now();
  if (!stop_.stop_requested()) observer_(response.status());
  if (!response.ok()) return response.status();

  request_.clear_reports();
  request_.clear_released();
  running_job_revoked_ |= !response->revoked().empty();
  if (response->has_spec()) {
    request_.set_known_run(response->run());
    runner_.Adopt(response->spec());
  }
  if (!response->leases().empty() && (response->has_spec() || !request_.prefer_known_run())) {
    run_adopted_ = last_call_;
  }
  leases_.insert(leases_.end(), response->leases().begin(), response->leases().end());
  return absl::OkStatus();
}

absl::StatusOr<v1::Chunk> Slot::Fetch(const std::string& digest) {
  v1::Chunk request;
  request.set_digest(digest);
  while (Pulse()) {
    auto chunk = connection_.Call(&Connection::Stub::GetChunk, request, stop_);
    if (!absl::IsUnavailable(chunk.status())) return chunk;
    absl::SleepFor(kRetryPause);
  }
  return absl::CancelledError("abandoned");
}

}  // namespace gradgate
