#include "server/schedule/schedules.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/names.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "server/store/timestamp.h"
#include "server/schedule/cron.h"
#include "server/queue/plan.h"
#include "server/queue/retention.h"
#include "server/queue/run_record.h"

namespace gradgate {
namespace {

// Each is a label's value in /metrics.
constexpr int64_t kMaxSchedules = 200;

std::string OwnerName(const std::string& schedule) { return "schedule " + schedule; }

// `text` without the user and password of an HTTP repository. Even the user alone may be a token.
std::string WithoutCredentials(std::string_view text, std::string_view url) {
  const size_t scheme = url.find("://"), host = scheme + 3;
  const size_t at = url.rfind('@', url.find('/', host));
  if (!url.starts_with("http") || scheme == url.npos || at == url.npos || at < host)
    return std::string(text);
  return absl::StrReplaceAll(text, {{url.substr(scheme, at + 1 - scheme), "://"}});
}

v1::Schedules List(Transaction& store, const std::string& only) {
  v1::Schedules listed;
  for (const Row& row : store.Run(
           "SELECT schedule, next, last_run FROM schedules WHERE $1 IN ('', name) ORDER BY name",
           {only})) {
    v1::Schedule& schedule = *listed.add_schedules() = store.Parse<v1::Schedule>(row[0]);
    schedule.mutable_spec()->clear_bundle();
    schedule.set_repository(WithoutCredentials(schedule.repository(), schedule.repository()));
    *schedule.mutable_next() = TimestampOf(absl::FromUnixMicros(row[1].Int()));
    if (row[2].Int() != 0) {
      *schedule.mutable_last_run() = RunRecord::Load(store, row[2].Int()).summary();
    }
  }
  return listed;
}

absl::StatusOr<v1::Schedules> Find(Transaction& store, const std::string& name) {
  v1::Schedules found = List(store, name);
  if (!name.empty() && !found.schedules().empty()) return found;
  std::vector<std::string> names;
  for (const Row& row : store.Run("SELECT name FROM schedules", {})) names.push_back(row[0].Text());
  return UnknownName("schedule", name, names);
}

absl::Status Add(Transaction& store, const v1::Schedule& schedule, bool replace, absl::Time now) {
  const std::string& name = schedule.name();
  RETURN_IF_ERROR(ValidateName("a schedule", name));
  ASSIGN_OR_RETURN(const Cron cron, Cron::Parse(schedule.cron(), schedule.timezone()));
  if (schedule.repository().empty()) RETURN_IF_ERROR(Validate(schedule.spec()));
  if (!replace && store.First("SELECT 1 FROM schedules WHERE name = $1", {name})) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is a schedule '", name, "' already; --replace changes it"));
  }
  const auto others = store.First("SELECT count(*) FROM schedules WHERE name <> $1", {name});
  if (others && (*others)[0].Int() >= kMaxSchedules) {
    return absl::InvalidArgumentError(
        absl::StrCat("a store has at most ", kMaxSchedules, " schedules"));
  }
  RETURN_IF_ERROR(HoldChunks(store, OwnerName(name), schedule.spec().bundle()));
  store.Run(
      "INSERT INTO schedules (name, next, schedule) VALUES ($1, $2, $3) "
      "ON CONFLICT (name) DO UPDATE SET next = $2, schedule = $3",
      {name, absl::ToUnixMicros(cron.After(now)), schedule});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Schedules> EditSchedules(Transaction& store, const v1::ScheduleRequest& request,
                                            absl::Time now) {
  if (request.has_add()) {
    RETURN_IF_ERROR(Add(store, request.add(), request.replace(), now));
    return Find(store, request.add().name());
  }
  if (request.has_remove()) {
    ASSIGN_OR_RETURN(v1::Schedules removed, Find(store, request.remove()));
    store.Run("DELETE FROM schedules WHERE name = $1", {request.remove()});
    RETURN_IF_ERROR(HoldChunks(store, OwnerName(request.remove()), {}));
    return removed;
  }
  if (!request.has_trigger()) return List(store, "");
  ASSIGN_OR_RETURN(v1::Schedules found, Find(store, request.trigger()));
  const v1::Run& last = found.schedules(0).last_run();
  if (last.state() == v1::STATE_RUNNING) {
    return absl::FailedPreconditionError(absl::StrCat(
        "its run ", last.id(), " is still going, and a schedule never overlaps itself"));
  }
  store.Run("UPDATE schedules SET triggered = $2 WHERE name = $1",
            {request.trigger(), request.pool()});
  return found;
}

Scheduler::Scheduler(Database& database, std::string pool, Checkout checkout, Clock clock)
    : database_(database),
      pool_(std::move(pool)),
      checkout_(std::move(checkout)),
      clock_(std::move(clock)) {}

std::vector<Row> Scheduler::Due(Transaction& store) const {
  return store.Run(
      "SELECT name, last_run, schedule, finished_run FROM schedules "
      "WHERE (triggered = $1 OR ($1 = '' AND next <= $2)) AND NOT EXISTS "
      "(SELECT 1 FROM runs WHERE state = $3 AND runs.schedule = schedules.name) ORDER BY next",
      {pool_, absl::ToUnixMicros(clock_()), v1::STATE_RUNNING});
}

absl::Status Scheduler::Tick() {
  std::vector<std::pair<v1::Schedule, int64_t>> due;
  absl::Status status = database_.Transact(Database::Access::kRead, [&](Transaction& store) {
    for (const Row& row : Due(store))
      due.emplace_back(store.Parse<v1::Schedule>(row[2]), row[1].Int());
    return absl::OkStatus();
  });
  for (const auto& [schedule, last_run] : due) status.Update(Fire(schedule, last_run));
  return status;
}

absl::Status Scheduler::Fire(const v1::Schedule& schedule, int64_t last_run) {
  ASSIGN_OR_RETURN(const Cron cron, Cron::Parse(schedule.cron(), schedule.timezone()));
  const absl::StatusOr<v1::RunSpec> fetched =
      schedule.repository().empty() ? schedule.spec() : checkout_(schedule);
  if (absl::IsCancelled(fetched.status())) return absl::OkStatus();
  const absl::Status usable = fetched.ok() ? Validate(*fetched) : fetched.status();
  v1::RunSpec spec = usable.ok() ? *fetched : schedule.spec();
  spec.set_pool(pool_);

  return database_.Transact(Database::Access::kWrite, [&](Transaction& store) {
    // During the checkout it may have been removed, or fired by another process.
    for (const Row& row : Due(store)) {
      if (row[0].Text() != schedule.name() || row[1].Int() != last_run) continue;
      const absl::Time now = clock_();
      ASSIGN_OR_RETURN(
          RunRecord run,
          RunRecord::Create(store, spec, {.schedule = schedule.name(), .baseline = row[3].Int()},
                            now));
      // A trigger in a private pool leaves a firing that is due to the fleet.
      store.Run(
          "UPDATE schedules SET last_run = $2, triggered = NULL, "
          "next = CASE WHEN $4 = '' AND next < $3 THEN $3 ELSE next END WHERE name = $1",
          {schedule.name(), run.number(), absl::ToUnixMicros(cron.After(now)), pool_});
      if (usable.ok()) continue;
      run.End(v1::STATE_REFUSED, Tail(WithoutCredentials(usable.message(), schedule.repository())),
              now);
    }
    return absl::OkStatus();
  });
}

}  // namespace gradgate
