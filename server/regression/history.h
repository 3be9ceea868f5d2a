// Stored timings as series, each schedule's baselines, and mutes.
//
// A series is one phase of one case, in one setting, on the same kind of hardware, by one
// schedule (or by none). Its baseline is its first run. A later run replaces that if it is
// accepted, is confirmed to be faster, or shows that other programs slowed the baseline. So a
// slowdown is reported each night until someone deals with it, and a slow drift adds up. Every
// function works within the caller's transaction.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/history.pb.h"
#include "server/regression/trend.h"
#include "server/store/database.h"
#include "server/store/history.h"
#include "server/store/runs.h"

namespace gradgate {

// Identifies a result's case and setting, without its sizes. It is stored, so it must never change.
std::string CaseKey(const v1::Result& result, const v1::Options& options);

db::SeriesName SeriesNameOf(std::string schedule, const v1::Result& result,
                            const v1::Options& options, v1::Phase phase);

struct StoredBaseline {
  std::string run;
  std::string torch;
  Expectation expected;
};

// From the runs before number `run`. Nothing if there is none.
std::optional<StoredBaseline> BaselineOf(Transaction& store, const db::SeriesName& name,
                                         int64_t run);

// Adds the timings of `result`, which is of `run`, to their series.
void RecordTimings(Transaction& store, const db::RunRow& run, const v1::Options& options,
                   const v1::Result& result, absl::Time now);

bool Muted(Transaction& store, const std::string& subject, const std::string& case_name,
           absl::Time now);

// The bodies of the calls of the same names.
absl::StatusOr<v1::HistoryResponse> GetHistory(Transaction& store,
                                               const v1::HistoryRequest& request, absl::Time now);
absl::StatusOr<v1::AcceptResponse> Accept(Transaction& store, const v1::AcceptRequest& request,
                                          absl::Time now);
absl::StatusOr<v1::Mutes> SetMute(Transaction& store, const v1::MuteRequest& request,
                                  absl::Time now);

}  // namespace gradgate
