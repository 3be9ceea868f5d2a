// What /metrics shows of the shared fleet: the tables `totals`, `latest_checks` and
// `latest_timings`, and counts over the runs. Every function works within the caller's transaction.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/time/time.h"
#include "proto/run.pb.h"
#include "server/store/database.h"

namespace gradgate::db {

// Upper bounds of the histogram of case durations, in seconds.
inline constexpr std::array kDurationBuckets = {0.001, 0.01, 0.1, 1.0, 10.0, 60.0};

// Adds results up in memory, so that a batch of them costs few writes. Not thread-safe.
class TotalsBatch {
 public:
  void Add(const v1::Result& result);
  // Adds the sums to the store's, and empties the batch.
  void Save(Transaction& store);

 private:
  // Results and their seconds, by verdict, dtype, device and bucket.
  std::map<std::tuple<int, int, std::string, int64_t>, std::pair<int64_t, double>> sums_;
};

struct Total {
  v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  std::string device;
  // An index into kDurationBuckets, or its size for longer durations.
  int64_t bucket = 0;
  int64_t results = 0;
  double seconds = 0;
};
std::vector<Total> Totals(Transaction& store);

// Replaces the latest verdict or timings of the result's case.
void RecordLatest(Transaction& store, const v1::Result& result, absl::Time now);

// The next three queries return up to `limit` rows, the most recently updated first.
struct SubjectKey {
  std::string subject;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  std::string device;
};

struct VerdictCount {
  SubjectKey key;
  v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;
  int64_t cases = 0;
};
// Failures and crashes come before all others, so that the limit drops passes first.
std::vector<VerdictCount> LatestVerdicts(Transaction& store, int limit);

// The largest values among the subject's cases.
struct GradientAccuracy {
  SubjectKey key;
  double error = 0;
  double resolution = 0;
};
std::vector<GradientAccuracy> LatestGradientAccuracies(Transaction& store, int limit);

struct LatestTiming {
  SubjectKey key;
  std::string case_name;
  v1::Mode mode = v1::MODE_UNSPECIFIED;
  v1::Variant variant = v1::VARIANT_UNSPECIFIED;
  v1::Phase phase = v1::PHASE_UNSPECIFIED;
  double seconds = 0;
};
std::vector<LatestTiming> LatestTimings(Transaction& store, int limit);

std::map<v1::State, int64_t> RunCounts(Transaction& store);

// For each run that has queued jobs for `device`: when it was last served or, if never, created.
// Discovery jobs, which any worker can take, count as jobs for the CPU.
std::vector<absl::Time> WaitingSince(Transaction& store, const std::string& device);

}  // namespace gradgate::db
