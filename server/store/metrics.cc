#include "server/store/metrics.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gradgate {
namespace {

constexpr absl::Duration kSeriesLifetime = absl::Hours(14 * 24);

// One NaN or overflow would spoil a sum for good.
double Finite(double value) { return std::abs(value) < 1e100 ? value : 0; }

}  // namespace

void Totals::Add(const v1::Result& result) {
  const double seconds = Finite(result.seconds());
  const auto bucket =
      std::ranges::lower_bound(kDurationBuckets, seconds) - kDurationBuckets.begin();
  auto& sum = sums_[{result.verdict(), result.dtype(), Indexable(result.device()), bucket}];
  ++sum.first;
  sum.second += seconds;
}

void Totals::Save(Transaction& store) {
  for (const auto& [key, sum] : std::exchange(sums_, {})) {
    const auto& [verdict, dtype, device, bucket] = key;
    store.Run(
        "INSERT INTO totals VALUES ($1, $2, $3, $4, $5, $6) "
        "ON CONFLICT (verdict, dtype, device, bucket) "
        "DO UPDATE SET results = totals.results + $5, seconds = totals.seconds + $6",
        {verdict, dtype, device, bucket, sum.first, sum.second});
  }
}

void RecordLatest(Transaction& store, const v1::Result& result, absl::Time now) {
  const Value subject = Indexable(result.subject()), device = Indexable(result.device()),
              case_name = Indexable(result.case_());
  for (const v1::Timing& timing : result.timings()) {
    store.Run(
        "INSERT INTO latest_timings VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) "
        "ON CONFLICT (subject, dtype, device, case_name, mode, variant, phase) "
        "DO UPDATE SET updated = $7, seconds = $9",
        {subject, result.dtype(), device, case_name, result.mode(), result.variant(),
         absl::ToUnixMicros(now), timing.phase(), Finite(timing.median_seconds())});
  }
  if (result.action() != v1::ACTION_CHECK) return;

  // A result with no mode stands for a whole job or file that could not run. This one outdates it.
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
      {subject, result.dtype(), device, case_name, result.mode(), result.variant(),
       absl::ToUnixMicros(now), result.verdict(), measured ? gradient->error() : Value(),
       measured ? gradient->resolution() : Value()});
}

void ForgetStaleSeries(Transaction& store, absl::Time now) {
  const int64_t oldest = absl::ToUnixMicros(now - kSeriesLifetime);
  store.Run("DELETE FROM latest_checks WHERE updated < $1", {oldest});
  store.Run("DELETE FROM latest_timings WHERE updated < $1", {oldest});
}

}  // namespace gradgate
