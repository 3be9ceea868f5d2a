#include "server/series.h"

#include <algorithm>
#include <cmath>

namespace gradgate {
namespace {

constexpr absl::Duration kSeriesLifetime = absl::Hours(14 * 24);

// One NaN would spoil a sum for good.
double Finite(double value) { return std::isfinite(value) ? value : 0; }

}  // namespace

void RecordInSeries(Transaction& store, v1::Action action, const v1::Result& result,
                    absl::Time now) {
  const double seconds = Finite(result.seconds());
  const auto bucket =
      std::ranges::lower_bound(kDurationBuckets, seconds) - kDurationBuckets.begin();
  store.Run(
      "INSERT INTO totals VALUES ($1, $2, $3, $4, 1, $5) "
      "ON CONFLICT (verdict, dtype, device, bucket) "
      "DO UPDATE SET results = totals.results + 1, seconds = totals.seconds + $5",
      {result.verdict(), result.dtype(), result.device(), bucket, seconds});

  for (const v1::Timing& timing : result.timings()) {
    store.Run(
        "INSERT INTO latest_timings VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) "
        "ON CONFLICT (subject, dtype, device, case_name, mode, variant, phase) "
        "DO UPDATE SET updated = $7, seconds = $9",
        {result.subject(), result.dtype(), result.device(), result.case_(), result.mode(),
         result.variant(), absl::ToUnixMicros(now), timing.phase(),
         Finite(timing.median_seconds())});
  }
  if (action != v1::ACTION_CHECK) return;

  // A result with no mode stands for a whole job or file that could not run. This one outdates it.
  store.Run(
      "DELETE FROM latest_checks WHERE subject = $1 AND dtype IN ($2, 0) AND device IN ($3, '') "
      "AND case_name IN ($4, '') AND mode = 0",
      {result.subject(), result.dtype(), result.device(), result.case_()});
  const auto gradient =
      std::ranges::find(result.checks(), v1::CHECK_GRADIENT, &v1::CheckResult::kind);
  const bool measured =
      gradient != result.checks().end() && gradient->resolution() + gradient->error() > 0;
  store.Run(
      "INSERT INTO latest_checks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) "
      "ON CONFLICT (subject, dtype, device, case_name, mode, variant) "
      "DO UPDATE SET updated = $7, verdict = $8, error = $9, resolution = $10",
      {result.subject(), result.dtype(), result.device(), result.case_(), result.mode(),
       result.variant(), absl::ToUnixMicros(now), result.verdict(),
       measured ? gradient->error() : Value(), measured ? gradient->resolution() : Value()});
}

void ForgetStaleSeries(Transaction& store, absl::Time now) {
  const int64_t oldest = absl::ToUnixMicros(now - kSeriesLifetime);
  store.Run("DELETE FROM latest_checks WHERE updated < $1", {oldest});
  store.Run("DELETE FROM latest_timings WHERE updated < $1", {oldest});
}

}  // namespace gradgate
