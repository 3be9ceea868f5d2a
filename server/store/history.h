// The tables `series`, `points` (a series has one for each run) and `mutes`. Series and runs are
// given by their numbers. Every function works within the caller's transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "proto/history.pb.h"
#include "server/store/database.h"

namespace gradgate::db {

struct SeriesName {
  // Empty for the runs of no schedule.
  std::string schedule;
  // Must be Indexable.
  std::string key;
};

struct SeriesBaseline {
  int64_t series = 0;
  int64_t run = 0;
};

struct SeriesRow {
  int64_t number = 0;
  int64_t baseline_run = 0;
  // Without points and shifts.
  v1::Series description;
};

// Adds the series or updates it with its latest comparison, and returns its number. `run` becomes
// the baseline if the series is new, or if the comparison is `faster` or `no-baseline`.
int64_t UpsertSeries(Transaction& store, const SeriesName& name, const v1::Series& description,
                     int64_t run, const v1::Comparison& latest, absl::Time now);

// Also makes the latest comparison `same`.
void SetBaseline(Transaction& store, int64_t series, int64_t run);

std::optional<SeriesBaseline> FindBaseline(Transaction& store, const SeriesName& name);
// In the order of their keys. An empty `schedule` gives all.
std::vector<SeriesRow> ListSeries(Transaction& store, const std::string& schedule);
std::vector<SeriesRow> SeriesWithPointOf(Transaction& store, const std::string& schedule,
                                         int64_t run);

struct Slowdown {
  v1::Series description;
  double ratio = 0;
};
// The series whose latest comparison is `slower`, the largest ratio first. It has only those that
// their schedule has timed since its last finished run began, so a subject that is removed from a
// suite drops out.
std::vector<Slowdown> Slowdowns(Transaction& store, int limit);

// A point is `steady` if it was the same as its baseline. The run's first point is the one kept.
void InsertPoint(Transaction& store, int64_t series, int64_t run, const v1::Series::Point& point,
                 bool steady, absl::Time now);

struct PointRow {
  int64_t run = 0;
  v1::Series::Point point;
};
// The newest first.
std::vector<PointRow> LatestPoints(Transaction& store, int64_t series, int limit);
std::vector<double> LatestSeconds(Transaction& store, int64_t series, int64_t before_run,
                                  int limit);

// The baseline's point and the steady points after it, the oldest first.
std::vector<v1::Series::Point> BaselinePoints(Transaction& store, const SeriesBaseline& baseline,
                                              int64_t before_run, int limit);

void InsertMute(Transaction& store, const std::string& subjects, absl::Time until,
                const std::string& reason);
// Returns whether there was one.
bool DeleteMute(Transaction& store, const std::string& subjects);
void DeleteExpiredMutes(Transaction& store, absl::Time now);
// In the order of their selectors.
v1::Mutes ActiveMutes(Transaction& store, absl::Time now);
// The same, with only the selectors and in no order.
std::vector<std::string> MutedSelectors(Transaction& store, absl::Time now);

}  // namespace gradgate::db
