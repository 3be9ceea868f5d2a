#include "server/store/metrics.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gradgate::db {
namespace {

// Any number of values below this can be added without overflow.
constexpr double kLargestSummand = 1e100;

// A stored sum would never recover from one NaN or one overflow.
double Finite(double value) { return std::abs(value) < kLargestSummand ? value : 0; }

// From a row that starts with subject, dtype and device.
SubjectKey SubjectKeyIn(const Row& row) {
  return {row[0].Text(), row[1].As<v1::Dtype>(), row[2].Text()};
}

}  // namespace

void TotalsBatch::Add(const v1::Result& result) {
  const double seconds = Finite(result.seconds());
  const auto bucket =
      std::ranges::lower_bound(kDurationBuckets, seconds) - kDurationBuckets.begin();
  auto& sum = sums_[{result.verdict(), result.dtype(), Indexable(result.device()), bucket}];
  ++sum.first;
  sum.second += seconds;
}

void TotalsBatch::Save(Transaction& store) {
  for (const auto& [key, sum] : std::exchange(sums_, {})) {
    const auto& [verdict, dtype, device, bucket] = key;
    store.Run(
        "INSERT INTO totals VALUES ($1, $2, $3, $4, $5, $6) "
        "ON CONFLICT (verdict, dtype, device, bucket) "
        "DO UPDATE SET results = totals.results + $5, seconds = totals.seconds + $6",
        {verdict, dtype, device, bucket, sum.first, sum.second});
  }
}

std::vector<Total> Totals(Transaction& store) {
  return store.Map("SELECT verdict, dtype, device, bucket, results, seconds FROM totals", {},
                   [](const Row& row) {
                     return Total{row[0].As<v1::Verdict>(),
                                  row[1].As<v1::Dtype>(),
                                  row[2].Text(),
                                  row[3].Int(),
                                  row[4].Int(),
                                  row[5].Real()};
                   });
}

void RecordLatest(Transaction& store, const v1::Result& result, absl::Time now) {
  const Value subject = Indexable(result.subject()), device = Indexable(result.device()),
              case_name = Indexable(result.case_());
  for (const v1::Timing& timing : result.timings()) {
    store.Run(
        "INSERT INTO latest_timings VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) "
        "ON CONFLICT (subject, dtype, device, case_name, mode, variant, phase) "
        "DO UPDATE SET updated = $7, seconds = $9",
        {subject, result.dtype(), device, case_name, result.mode(), result.variant(), now,
         timing.phase(), Finite(timing.median_seconds())});
  }
  if (result.action() != v1::ACTION_CHECK) return;

  // A row with no mode records that a whole job or file could not run. This result replaces it.
  store.Run(
      "DELETE FROM latest_checks WHERE subject = $1 AND mode = 0 AND (dtype = $2 OR dtype <= 0) "
      "AND (device = $3 OR device <= '') AND (case_name = $4 OR case_name <= '')",
      {subject, result.dtype(), device, case_name});
  const auto gradient =
      std::ranges::find(result.checks(), v1::CHECK_GRADIENT, &v1::CheckResult::kind);
  const bool measured =
      gradient != result.checks().end() && gradient->resolution() + gradient->error() > 0;
  store.Run(
      "INSERT INTO latest_checks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) "
      "ON CONFLICT (subject, dtype, device, case_name, mode, variant) "
      "DO UPDATE SET updated = $7, verdict = $8, error = $9, resolution = $10",
      {subject, result.dtype(), device, case_name, result.mode(), result.variant(), now,
       result.verdict(), measured ? gradient->error() : Value(),
       measured ? gradient->resolution() : Value()});
}

std::vector<VerdictCount> LatestVerdicts(Transaction& store, int limit) {
  return store.Map(
      "SELECT subject, dtype, device, verdict, count(*) FROM latest_checks GROUP BY 1, 2, 3, 4 "
      "ORDER BY verdict IN ($2, $3) DESC, max(updated) DESC LIMIT $1",
      {limit, v1::VERDICT_FAIL, v1::VERDICT_CRASH}, [](const Row& row) {
        return VerdictCount{SubjectKeyIn(row), row[3].As<v1::Verdict>(), row[4].Int()};
      });
}

std::vector<GradientAccuracy> LatestGradientAccuracies(Transaction& store, int limit) {
  return store.Map(
      "SELECT subject, dtype, device, max(error), max(resolution) FROM latest_checks "
      "WHERE error IS NOT NULL GROUP BY 1, 2, 3 ORDER BY max(updated) DESC LIMIT $1",
      {limit}, [](const Row& row) {
        return GradientAccuracy{SubjectKeyIn(row), row[3].Real(), row[4].Real()};
      });
}

std::vector<LatestTiming> LatestTimings(Transaction& store, int limit) {
  return store.Map(
      "SELECT subject, dtype, device, case_name, mode, variant, phase, seconds "
      "FROM latest_timings ORDER BY updated DESC LIMIT $1",
      {limit}, [](const Row& row) {
        return LatestTiming{SubjectKeyIn(row),        row[3].Text(),          row[4].As<v1::Mode>(),
                            row[5].As<v1::Variant>(), row[6].As<v1::Phase>(), row[7].Real()};
      });
}

std::map<v1::State, int64_t> RunCounts(Transaction& store) {
  std::map<v1::State, int64_t> counts;
  for (const Row& row :
       store.Run("SELECT state, count(*) FROM runs WHERE pool = '' GROUP BY 1", {})) {
    counts[row[0].As<v1::State>()] = row[1].Int();
  }
  return counts;
}

std::vector<absl::Time> WaitingSince(Transaction& store, const std::string& device) {
  return store.Map(
      "SELECT created, served FROM runs WHERE state = $1 AND pool = '' AND 1 = "
      "(SELECT 1 FROM jobs WHERE run = runs.number AND token = 0 AND device IN ($2, $3) LIMIT 1)",
      {v1::STATE_RUNNING, device, device == "cpu" ? std::string() : device},
      [](const Row& row) { return std::max(row[0].Time(), row[1].Time()); });
}

}  // namespace gradgate::db
