#include "server/queue/fair_share.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "common/steps.h"

namespace gradgate {
namespace {

constexpr absl::Duration kMemory = absl::Minutes(1);
// Most slots are served by one of the first few runs, which can be found without looking at jobs.
constexpr int kFewRuns = 4;
// The order of shorter jobs is not worth a write.
constexpr double kLongJobSeconds = 0.1;
constexpr absl::Duration kCostLifetime = absl::Hours(30 * 24);

std::string CostKey(v1::Action action, const v1::Job& job) {
  return Indexable(absl::StrJoin(std::tuple(action, job.dtype(), job.device(), job.variant(),
                                            job.cases().empty() ? "" : job.cases(0)),
                                 " "));
}

}  // namespace

void OfferRuns(Transaction& store, const v1::WorkRequest& request,
               const std::function<bool(int64_t, const std::string&)>& take) {
  const v1::Worker& worker = request.worker();
  for (const bool all : {false, true}) {
    // A slot's wish to stay with its run yields to a run that has had nothing yet.
    const std::vector<Row> runs = store.Run(
        "SELECT number, id, needs FROM runs WHERE state = $1 AND pool = $2 AND ($4 = 0 OR 1 = "
        "(SELECT 1 FROM jobs WHERE run = runs.number AND token = 0 LIMIT 1)) "
        "ORDER BY schedule <> '', share > 0, id <> $3, share, number LIMIT $5",
        {v1::STATE_RUNNING, worker.pool(), request.prefer_known_run() ? request.known_run() : "",
         all, all ? INT32_MAX : kFewRuns});
    for (const Row& run : runs) {
      if (Suits(worker.labels(), worker.torch_build(), store.Parse<v1::Worker>(run[2]).labels()) &&
          take(run[0].Int(), run[1].Text())) {
        return;
      }
    }
    if (std::ssize(runs) < kFewRuns) return;
  }
}

void Charge(Transaction& store, int64_t run, double slot_seconds, absl::Time now) {
  if (!(slot_seconds > 0)) return;
  const auto row =
      store.First("SELECT share FROM runs WHERE number = $1 FOR UPDATE SKIP LOCKED", {run});
  if (!row) return;
  // share = log(sum of seconds * exp(when / kMemory)). Runs keep their order as time passes, so
  // none has to be updated for that.
  const double before = (*row)[0].Real();
  const double added =
      std::log(slot_seconds) + absl::FDivDuration(now - absl::UnixEpoch(), kMemory);
  store.Run("UPDATE runs SET share = $2, served = $3 WHERE number = $1",
            {run, std::max(before, added) + std::log1p(std::exp(-std::abs(before - added))),
             absl::ToUnixMicros(now)});
}

std::vector<int64_t> CostsOf(Transaction& store, v1::Action action, std::span<const v1::Job> jobs) {
  std::vector<int64_t> costs(jobs.size());
  if (jobs.size() < 2) return costs;
  const auto [first, last] = std::ranges::minmax_element(jobs, {}, &v1::Job::subject);
  absl::flat_hash_map<std::pair<std::string, std::string>, int64_t> known;
  for (const Row& row :
       store.Run("SELECT subject, key, cost FROM costs WHERE subject BETWEEN $1 AND $2",
                 {Indexable(first->subject()), Indexable(last->subject())})) {
    known[{row[0].Text(), row[1].Text()}] = row[2].Int();
  }
  for (size_t i = 0; i < jobs.size() && !known.empty(); ++i) {
    const auto found = known.find({Indexable(jobs[i].subject()), CostKey(action, jobs[i])});
    if (found != known.end()) costs[i] = found->second;
  }
  return costs;
}

void RecordCost(Transaction& store, v1::Action action, const v1::Job& job, int64_t expected,
                double seconds, absl::Time now) {
  if (job.subject().empty() || job.has_suspect()) return;
  if (seconds >= kLongJobSeconds) {
    store.Run(
        "INSERT INTO costs VALUES ($1, $2, $3, $4) "
        "ON CONFLICT (subject, key) DO UPDATE SET updated = $3, cost = $4",
        {Indexable(job.subject()), CostKey(action, job), absl::ToUnixMicros(now),
         absl::ToInt64Milliseconds(absl::Seconds(seconds))});
  } else if (expected > 0) {
    store.Run("DELETE FROM costs WHERE subject = $1 AND key = $2",
              {Indexable(job.subject()), CostKey(action, job)});
  }
}

void ForgetStaleCosts(Transaction& store, absl::Time now) {
  store.Run("DELETE FROM costs WHERE updated < $1", {absl::ToUnixMicros(now - kCostLifetime)});
}

}  // namespace gradgate
