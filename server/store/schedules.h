// The table `schedules`. Runs are given by their numbers, and 0 means none. Every function works
// within the caller's transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/outcome.h"
#include "proto/history.pb.h"
#include "server/store/database.h"

namespace gradgate::db {

// A schedule that replaces another of the same name keeps the record of its runs.
void UpsertSchedule(Transaction& store, const v1::Schedule& schedule, absl::Time next);
void DeleteSchedule(Transaction& store, const std::string& name);

bool ScheduleExists(Transaction& store, const std::string& name);
int64_t CountSchedulesOtherThan(Transaction& store, const std::string& name);
std::vector<std::string> ScheduleNames(Transaction& store);

// With `next` and `last_run` set, in the order of their names. An empty `name` gives all.
v1::Schedules ListSchedules(Transaction& store, const std::string& name);

// Makes the schedule due in `pool`.
void TriggerSchedule(Transaction& store, const std::string& name, const std::string& pool);

struct DueSchedule {
  v1::Schedule schedule;
  int64_t last_run = 0;
  // The last run that was neither cancelled nor refused.
  int64_t last_finished_run = 0;
};
// Those that were triggered in `pool` and, if that is the shared fleet, those whose time has come.
// Leaves out a schedule whose run is still going.
std::vector<DueSchedule> DueSchedules(Transaction& store, const std::string& pool, absl::Time now);

// Clears the trigger. Only a run in the shared fleet moves the next time, so that a run in a
// private pool does not replace one that the fleet is due to make.
void RecordScheduleStart(Transaction& store, const std::string& name, int64_t run,
                         const std::string& pool, absl::Time next);

// Does nothing unless `run` is the last run of a schedule.
void RecordScheduleEnd(Transaction& store, int64_t run, const v1::Run& summary, absl::Time now);

// A time is the Unix epoch if the event has not happened.
struct ScheduleStatus {
  std::string name;
  absl::Time next;
  absl::Time last_end;
  absl::Time last_success;
  std::optional<Outcome> last_outcome;
  int64_t last_finished_run = 0;
};
std::vector<ScheduleStatus> ScheduleStatuses(Transaction& store);

}  // namespace gradgate::db
