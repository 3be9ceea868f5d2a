#include "server/schedule/schedules.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/names.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "server/queue/plan.h"
#include "server/queue/retention.h"
#include "server/queue/run_record.h"
#include "server/schedule/cron.h"
#include "server/store/schedules.h"

namespace gradgate {
namespace {

// Each schedule adds series to /metrics, so their number is bounded.
constexpr int64_t kMaxSchedules = 200;

// The name under which a schedule retains its chunks.
std::string OwnerName(const std::string& schedule) { return "schedule " + schedule; }

// `text` without the user and password of an HTTP repository. Even the user alone may be a token.
std::string WithoutCredentials(std::string_view text, std::string_view url) {
  const size_t scheme = url.find("://"), host = scheme + 3;
  const size_t at = url.rfind('@', url.find('/', host));
  if (!url.starts_with("http") || scheme == url.npos || at == url.npos || at < host) {
    return std::string(text);
  }
  return absl::StrReplaceAll(text, {{url.substr(scheme, at + 1 - scheme), "://"}});
}

v1::Schedules List(Transaction& store, const std::string& only) {
  v1::Schedules listed = db::ListSchedules(store, only);
  for (v1::Schedule& schedule : *listed.mutable_schedules()) {
    schedule.mutable_spec()->clear_bundle();
    schedule.set_repository(WithoutCredentials(schedule.repository(), schedule.repository()));
  }
  return listed;
}

absl::StatusOr<v1::Schedules> Find(Transaction& store, const std::string& name) {
  v1::Schedules found = List(store, name);
  if (!name.empty() && !found.schedules().empty()) return found;
  return UnknownName("schedule", name, db::ScheduleNames(store));
}

absl::Status Add(Transaction& store, const v1::Schedule& schedule, bool replace, absl::Time now) {
  const std::string& name = schedule.name();
  RETURN_IF_ERROR(ValidateName("a schedule", name));
  ASSIGN_OR_RETURN(const Cron cron, Cron::Parse(schedule.cron(), schedule.timezone()));
  if (schedule.repository().empty()) RETURN_IF_ERROR(Validate(schedule.spec()));
  if (!replace && db::ScheduleExists(store, name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is a schedule '", name, "' already; --replace changes it"));
  }
  if (db::CountSchedulesOtherThan(store, name) >= kMaxSchedules) {
    return absl::InvalidArgumentError(
        absl::StrCat("a store has at most ", kMaxSchedules, " schedules"));
  }
  RETURN_IF_ERROR(RetainChunks(store, OwnerName(name), schedule.spec().bundle()));
  db::UpsertSchedule(store, schedule, cron.After(now));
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
    db::DeleteSchedule(store, request.remove());
    RETURN_IF_ERROR(RetainChunks(store, OwnerName(request.remove()), {}));
    return removed;
  }
  if (!request.has_trigger()) return List(store, "");
  ASSIGN_OR_RETURN(v1::Schedules found, Find(store, request.trigger()));
  const v1::Run& last = found.schedules(0).last_run();
  if (last.state() == v1::STATE_RUNNING) {
    return absl::FailedPreconditionError(absl::StrCat(
        "its run ", last.id(), " is still going, and a schedule never overlaps itself"));
  }
  db::TriggerSchedule(store, request.trigger(), request.pool());
  return found;
}

Scheduler::Scheduler(Database& database, std::string pool, Checkout checkout, Clock clock)
    : database_(database),
      pool_(std::move(pool)),
      checkout_(std::move(checkout)),
      clock_(std::move(clock)) {}

absl::Status Scheduler::Tick() {
  std::vector<db::DueSchedule> all;
  absl::Status status = database_.Transact(Database::Access::kRead, [&](Transaction& store) {
    all = db::DueSchedules(store, pool_, clock_());
    return absl::OkStatus();
  });
  for (const db::DueSchedule& due : all) status.Update(Fire(due.schedule, due.last_run));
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
    for (const db::DueSchedule& due : db::DueSchedules(store, pool_, clock_())) {
      if (due.schedule.name() != schedule.name() || due.last_run != last_run) continue;
      const absl::Time now = clock_();
      const RunRecord::Origin origin{.schedule = schedule.name(),
                                     .baseline = due.last_finished_run};
      ASSIGN_OR_RETURN(RunRecord run, RunRecord::Create(store, spec, origin, now));
      db::RecordScheduleStart(store, schedule.name(), run.number(), pool_, cron.After(now));
      if (usable.ok()) continue;
      run.End(v1::STATE_REFUSED, Tail(WithoutCredentials(usable.message(), schedule.repository())),
              now);
    }
    return absl::OkStatus();
  });
}

}  // namespace gradgate
