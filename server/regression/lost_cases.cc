#include "server/regression/lost_cases.h"

#include <algorithm>
#include <functional>
#include <set>

#include "common/steps.h"
#include "server/regression/history.h"
#include "server/store/schedules.h"

namespace gradgate {
namespace {

constexpr int64_t kResultsReadAtOnce = 2000;

// `visit` is given each result's position too.
void ForEachResult(Transaction& store, int64_t run,
                   const std::function<void(v1::Result&, int64_t)>& visit) {
  int64_t position = 0;
  const auto next = [&](v1::Result result, size_t /*bytes*/) {
    visit(result, ++position);
    return true;
  };
  while (db::VisitResults(store, run, position, kResultsReadAtOnce, next)) {
  }
}

// A result with only the fields that name its case and setting.
v1::Result Named(const v1::Result& result) {
  v1::Result named;
  named.set_subject(result.subject());
  named.set_case_(result.case_());
  named.set_dtype(result.dtype());
  named.set_device(result.device());
  named.set_mode(result.mode());
  named.set_variant(result.variant());
  named.set_action(result.action());
  return named;
}

// Without the mode: a subject with no modes has a result in one only, and so has one that crashed.
std::string Identity(const v1::Result& result) {
  v1::Result named = Named(result);
  named.clear_mode();
  return CaseKey(named, {});
}

// A run that names no dtypes, devices or variants asks for the default ones. Only a baseline that
// named none either shows which those are.
template <typename Values, typename Value>
bool StillAskedFor(const Values& now, const Values& before, const Value& value) {
  return now.empty() ? before.empty() : Admits(now, value);
}

bool AsksFor(const v1::RunSpec& now, const v1::RunSpec& before, const v1::Result& result) {
  return now.options().action() == result.action() &&
         AnySelects(now.selectors(), result.subject(), result.case_()) &&
         StillAskedFor(now.dtypes(), before.dtypes(), result.dtype()) &&
         StillAskedFor(now.devices(), before.devices(), result.device()) &&
         StillAskedFor(now.variants(), before.variants(), result.variant());
}

// Returns the identities of those that it accepted.
std::multiset<std::string> AcceptIn(Transaction& store, db::RunRow run,
                                    const std::function<bool(const v1::Result&)>& chosen) {
  std::multiset<std::string> accepted;
  if (run.summary.lost() == 0) return accepted;
  ForEachResult(store, run.number, [&](v1::Result& result, int64_t position) {
    if (!result.lost() || !chosen(result)) return;
    result.set_lost(false);
    db::ReplaceResult(store, run.number, position, result);
    accepted.insert(Identity(result));
  });
  run.summary.set_lost(run.summary.lost() - static_cast<int>(accepted.size()));
  db::UpdateSummary(store, run.number, run.summary);
  return accepted;
}

}  // namespace

void CompareVerdicts(const v1::Result& before, const db::RunRow& run, v1::Result& result) {
  result.set_baseline_verdict(before.verdict());
  // A result with no case is about a file that could not be loaded.
  if (result.verdict() != v1::VERDICT_SKIPPED || before.case_().empty()) return;
  if (before.lost() && !run.summary.schedule().empty())
    result.set_baseline_verdict(before.baseline_verdict());
  if (result.baseline_verdict() != v1::VERDICT_SKIPPED) result.set_lost(true);
}

std::vector<v1::Result> VanishedCases(Transaction& store, const db::RunRow& run,
                                      const v1::RunSpec& spec) {
  std::set<std::string> present;
  ForEachResult(store, run.number,
                [&](const v1::Result& result, int64_t) { present.insert(Identity(result)); });
  const v1::RunSpec earlier = db::LoadSpec(store, run.baseline);
  // Taking a subject out of a suite loses it as surely as deleting it does.
  const bool same_suite =
      !run.summary.schedule().empty() || (!spec.suite().empty() && spec.suite() == earlier.suite());
  std::vector<v1::Result> vanished;
  ForEachResult(store, run.baseline, [&](const v1::Result& before, int64_t) {
    if (present.contains(Identity(before))) return;
    bool asked = same_suite;
    for (int step = 0; step < StepCount(spec) && !asked; ++step)
      asked = AsksFor(StepOf(spec, step), StepOf(earlier, before.step()), before);
    v1::Result result = Named(before);
    result.set_verdict(v1::VERDICT_SKIPPED);
    result.set_message("an earlier run had this case, and this run does not");
    CompareVerdicts(before, run, result);
    if (asked && result.lost()) vanished.push_back(std::move(result));
  });
  return vanished;
}

int AcceptLostCases(Transaction& store, const db::RunRow& run,
                    const google::protobuf::RepeatedPtrField<std::string>& subjects) {
  const std::multiset<std::string> accepted = AcceptIn(store, run, [&](const v1::Result& result) {
    return AnySelects(subjects, result.subject(), result.case_());
  });
  for (const db::ScheduleStatus& schedule : db::ScheduleStatuses(store)) {
    if (schedule.name != run.summary.schedule() || schedule.last_finished_run <= run.number)
      continue;
    AcceptIn(store, db::LoadRun(store, schedule.last_finished_run),
             [&](const v1::Result& result) { return accepted.contains(Identity(result)); });
  }
  return static_cast<int>(accepted.size());
}

}  // namespace gradgate
