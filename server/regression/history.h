// Stored timings as series, each schedule's baselines, and mutes.
//
// A series is one phase of one case, in one setting, on like hardware, by one schedule (or by
// none). Its baseline is its first run, until a change is accepted, it is confirmed to be faster,
// or it proves to have been disturbed. So a slowdown is reported each night until someone deals
// with it, and a slow drift adds up.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/history.pb.h"
#include "server/store/database.h"
#include "server/regression/trend.h"

namespace gradgate {

// What a result is of, but for its sizes: the same in every run that has that case.
std::string CaseKey(const v1::Result& result, const v1::Options& options);

struct SeriesName {
  SeriesName(std::string schedule, const v1::Result& result, const v1::Options& options,
             v1::Phase phase);

  std::string schedule;
  std::string key;
};

struct StoredBaseline {
  std::string run;
  std::string torch;
  Expectation expected;
};

// From the runs before number `run`. Nothing if there is none.
std::optional<StoredBaseline> BaselineOf(Transaction& store, const SeriesName& name, int64_t run);

// Adds the timings of `result`, which is of run number `run`.
void RecordTimings(Transaction& store, int64_t run, const v1::Run& summary,
                   const v1::Options& options, const v1::Result& result, absl::Time now);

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
