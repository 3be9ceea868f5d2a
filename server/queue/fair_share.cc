#include "server/queue/fair_share.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "common/steps.h"
#include "server/store/jobs.h"
#include "server/store/runs.h"

namespace gradgate {
namespace {

// In this time, the weight of past slot time falls by the factor e.
constexpr absl::Duration kDecayTime = absl::Minutes(1);
// Most slots are served by one of the first few runs, which can be found without looking at jobs.
constexpr int kFewRuns = 4;
// The order of shorter jobs is not worth a write.
constexpr double kLongJobSeconds = 0.1;

db::CostKey CostKeyOf(v1::Action action, const v1::Job& job) {
  return {Indexable(job.subject()),
          Indexable(absl::StrJoin(std::tuple(action, job.dtype(), job.device(), job.variant(),
                                             job.cases().empty() ? "" : job.cases(0)),
                                  " "))};
}

}  // namespace

void OfferRuns(Transaction& store, const v1::WorkRequest& request,
               const std::function<bool(int64_t, const std::string&)>& take) {
  const v1::Worker& worker = request.worker();
  db::RunQuery query{.pool = worker.pool(),
                     .preferred = request.prefer_known_run() ? request.known_run() : ""};
  for (const bool all : {false, true}) {
    query.only_with_queued_jobs = all;
    query.limit = all ? INT32_MAX : kFewRuns;
    const std::vector<db::RunCandidate> runs = db::RunsByShare(store, query);
    for (const db::RunCandidate& run : runs) {
      if (Suits(worker.labels(), worker.torch_build(), run.needs.labels()) &&
          take(run.number, run.id)) {
        return;
      }
    }
    if (std::ssize(runs) < kFewRuns) return;
  }
}

void ChargeSlotTime(Transaction& store, int64_t run, double slot_seconds, absl::Time now) {
  if (!(slot_seconds > 0)) return;
  const std::optional<double> before = db::LockShare(store, run);
  if (!before) return;
  const double added =
      std::log(slot_seconds) + absl::FDivDuration(now - absl::UnixEpoch(), kDecayTime);
  // log(exp(before) + exp(added)), without overflow.
  const double share = std::max(*before, added) + std::log1p(std::exp(-std::abs(*before - added)));
  db::SetShare(store, run, share, now);
}

std::vector<int64_t> CostsOf(Transaction& store, v1::Action action, std::span<const v1::Job> jobs) {
  std::vector<int64_t> costs(jobs.size());
  if (jobs.size() < 2) return costs;
  const auto [first, last] = std::ranges::minmax_element(jobs, {}, &v1::Job::subject);
  const auto known = db::LoadCosts(store, Indexable(first->subject()), Indexable(last->subject()));
  for (size_t i = 0; i < jobs.size() && !known.empty(); ++i) {
    const auto found = known.find(CostKeyOf(action, jobs[i]));
    if (found != known.end()) costs[i] = found->second;
  }
  return costs;
}

void RecordCost(Transaction& store, v1::Action action, const v1::Job& job, int64_t expected,
                double seconds, absl::Time now) {
  if (job.subject().empty() || job.has_suspect()) return;
  if (seconds >= kLongJobSeconds) {
    db::SetCost(store, CostKeyOf(action, job), absl::ToInt64Milliseconds(absl::Seconds(seconds)),
                now);
  } else if (expected > 0) {
    db::DeleteCost(store, CostKeyOf(action, job));
  }
}

}  // namespace gradgate
