#include "server/store/schedules.h"

#include "server/store/runs.h"
#include "server/store/timestamp.h"

namespace gradgate::db {

void UpsertSchedule(Transaction& store, const v1::Schedule& schedule, absl::Time next) {
  store.Run(
      "INSERT INTO schedules (name, next, schedule) VALUES ($1, $2, $3) "
      "ON CONFLICT (name) DO UPDATE SET next = $2, schedule = $3",
      {schedule.name(), next, schedule});
}

void DeleteSchedule(Transaction& store, const std::string& name) {
  store.Run("DELETE FROM schedules WHERE name = $1", {name});
}

bool ScheduleExists(Transaction& store, const std::string& name) {
  return store.First("SELECT 1 FROM schedules WHERE name = $1", {name}).has_value();
}

int64_t CountSchedulesOtherThan(Transaction& store, const std::string& name) {
  const auto row = store.First("SELECT count(*) FROM schedules WHERE name <> $1", {name});
  return row ? (*row)[0].Int() : 0;
}

std::vector<std::string> ScheduleNames(Transaction& store) {
  return store.Map("SELECT name FROM schedules", {}, [](const Row& row) { return row[0].Text(); });
}

v1::Schedules ListSchedules(Transaction& store, const std::string& name) {
  v1::Schedules listed;
  for (const Row& row : store.Run(
           "SELECT schedule, next, last_run FROM schedules WHERE $1 IN ('', name) ORDER BY name",
           {name})) {
    v1::Schedule& schedule = *listed.add_schedules() = store.Parse<v1::Schedule>(row[0]);
    *schedule.mutable_next() = TimestampOf(row[1].Time());
    if (row[2].Int() != 0) *schedule.mutable_last_run() = LoadRun(store, row[2].Int()).summary;
  }
  return listed;
}

void TriggerSchedule(Transaction& store, const std::string& name, const std::string& pool) {
  store.Run("UPDATE schedules SET triggered = $2 WHERE name = $1", {name, pool});
}

std::vector<DueSchedule> DueSchedules(Transaction& store, const std::string& pool, absl::Time now) {
  return store.Map(
      "SELECT schedule, last_run, finished_run FROM schedules "
      "WHERE (triggered = $1 OR ($1 = '' AND next <= $2)) AND NOT EXISTS "
      "(SELECT 1 FROM runs WHERE state = $3 AND runs.schedule = schedules.name) ORDER BY next",
      {pool, now, v1::STATE_RUNNING}, [&](const Row& row) {
        return DueSchedule{store.Parse<v1::Schedule>(row[0]), row[1].Int(), row[2].Int()};
      });
}

void RecordScheduleStart(Transaction& store, const std::string& name, int64_t run,
                         const std::string& pool, absl::Time next) {
  store.Run(
      "UPDATE schedules SET last_run = $2, triggered = NULL, "
      "next = CASE WHEN $4 = '' AND next < $3 THEN $3 ELSE next END WHERE name = $1",
      {name, run, next, pool});
}

void RecordScheduleEnd(Transaction& store, int64_t run, const v1::Run& summary, absl::Time now) {
  store.Run(
      "UPDATE schedules SET ended = $2, outcome = $3, "
      "succeeded = CASE WHEN $3 = $4 THEN $2 ELSE succeeded END, "
      "finished_run = CASE WHEN $5 = $6 THEN $1 ELSE finished_run END WHERE last_run = $1",
      {run, now, OutcomeOf(summary), Outcome::kOk, summary.state(), v1::STATE_FINISHED});
}

std::vector<ScheduleStatus> ScheduleStatuses(Transaction& store) {
  return store.Map("SELECT name, next, ended, succeeded, outcome, finished_run FROM schedules", {},
                   [](const Row& row) {
                     ScheduleStatus status{.name = row[0].Text(),
                                           .next = row[1].Time(),
                                           .last_end = row[2].Time(),
                                           .last_success = row[3].Time(),
                                           .last_finished_run = row[5].Int()};
                     if (row[2].Int() != 0) status.last_outcome = row[4].As<Outcome>();
                     return status;
                   });
}

}  // namespace gradgate::db
