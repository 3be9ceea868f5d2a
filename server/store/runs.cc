#include "server/store/runs.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace gradgate::db {

int64_t RunRow::result_count() const {
  int64_t total = 0;
  for (const auto& [verdict, count] : summary.verdicts()) total += count;
  return total;
}

int64_t InsertRun(Transaction& store, const RunRow& run, const v1::RunSpec& spec,
                  const std::string& request_id, absl::Time now) {
  const v1::Run& summary = run.summary;
  const std::optional<Row> created = store.First(
      "INSERT INTO runs (number, id, request_id, action, pool, state, created, share, summary, "
      "schedule, baseline, used, needs) VALUES ((SELECT coalesce(max(number), 0) + 1 FROM runs), "
      "$1, $2, $3, $4, $5, $6, 0, $7, $8, $9, $6, $10) RETURNING number",
      {summary.id(), request_id.empty() ? Value() : request_id, run.action, run.needs.pool(),
       summary.state(), now, summary, summary.schedule(), run.baseline, run.needs});
  const int64_t number = created ? (*created)[0].Int() : 0;
  store.Run("INSERT INTO specs VALUES ($1, $2)", {number, spec});
  return number;
}

RunRow LoadRun(Transaction& store, int64_t number) {
  const auto row =
      store.First("SELECT needs, action, summary, baseline FROM runs WHERE number = $1", {number});
  if (!row) return {.number = number};
  return {.number = number,
          .action = (*row)[1].As<v1::Action>(),
          .summary = store.Parse<v1::Run>((*row)[2]),
          .needs = store.Parse<v1::Worker>((*row)[0]),
          .baseline = (*row)[3].Int()};
}

v1::RunSpec LoadSpec(Transaction& store, int64_t number) {
  const auto row = store.First("SELECT spec FROM specs WHERE run = $1", {number});
  return row ? store.Parse<v1::RunSpec>((*row)[0]) : v1::RunSpec();
}

absl::StatusOr<RunRow> FindRun(Transaction& store, const std::string& id) {
  const std::string prefix = absl::AsciiStrToLower(id);
  const std::vector<Row> rows = store.Run(
      "SELECT number FROM runs WHERE id >= $1 AND id < $2 LIMIT 2", {prefix, prefix + "~"});
  if (rows.empty() || id.empty()) {
    return absl::NotFoundError(absl::StrCat("no run '", id, "'; `gradgate runs` lists them"));
  }
  if (rows.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat("several runs start with '", id, "'"));
  }
  return LoadRun(store, rows[0][0].Int());
}

std::optional<RunRow> FindRunByRequestId(Transaction& store, const std::string& request_id) {
  const auto row = store.First("SELECT number FROM runs WHERE request_id = $1", {request_id});
  if (!row) return std::nullopt;
  return LoadRun(store, (*row)[0].Int());
}

void ClearRequestId(Transaction& store, int64_t number) {
  store.Run("UPDATE runs SET request_id = NULL WHERE number = $1", {number});
}

bool RunIdExists(Transaction& store, const std::string& id) {
  return store.First("SELECT 1 FROM runs WHERE id = $1", {id}).has_value();
}

std::vector<RunRow> LatestRuns(Transaction& store, int limit) {
  return store.Map("SELECT number FROM runs WHERE action <> $1 ORDER BY number DESC LIMIT $2",
                   {v1::ACTION_LIST, limit},
                   [&](const Row& row) { return LoadRun(store, row[0].Int()); });
}

void UpdateSummary(Transaction& store, int64_t number, const v1::Run& summary) {
  store.Run("UPDATE runs SET state = $2, summary = $3 WHERE number = $1",
            {number, summary.state(), summary});
}

void SetLastUse(Transaction& store, int64_t number, absl::Time now) {
  store.Run("UPDATE runs SET used = $2 WHERE number = $1", {number, now});
}

void TouchRun(Transaction& store, int64_t number) {
  store.Run("UPDATE runs SET used = used + 1 WHERE number = $1", {number});
}

std::vector<PrivateRun> UnfinishedPrivateRuns(Transaction& store, absl::Time created_before) {
  return store.Map("SELECT number, pool FROM runs WHERE state = $1 AND pool <> '' AND created < $2",
                   {v1::STATE_RUNNING, created_before},
                   [](const Row& row) { return PrivateRun{row[0].Int(), row[1].Text()}; });
}

std::vector<RunCandidate> RunsByShare(Transaction& store, const RunQuery& query) {
  return store.Map(
      "SELECT number, id, needs FROM runs WHERE state = $1 AND pool = $2 AND ($4 = 0 OR 1 = "
      "(SELECT 1 FROM jobs WHERE run = runs.number AND token = 0 LIMIT 1)) "
      "ORDER BY schedule <> '', share > 0, id <> $3, share, number LIMIT $5",
      {v1::STATE_RUNNING, query.pool, query.preferred, query.only_with_queued_jobs, query.limit},
      [&](const Row& row) {
        return RunCandidate{row[0].Int(), row[1].Text(), store.Parse<v1::Worker>(row[2])};
      });
}

std::optional<double> LockShare(Transaction& store, int64_t number) {
  const auto row =
      store.First("SELECT share FROM runs WHERE number = $1 FOR UPDATE SKIP LOCKED", {number});
  if (!row) return std::nullopt;
  return (*row)[0].Real();
}

void SetShare(Transaction& store, int64_t number, double share, absl::Time now) {
  store.Run("UPDATE runs SET share = $2, served = $3 WHERE number = $1", {number, share, now});
}

void ResultBatch::Add(int64_t run, int64_t position, std::string key, const v1::Result& result) {
  rows_.push_back({run, position, std::move(key), result});
}

void ResultBatch::Save(Transaction& store) { store.Insert("results", std::exchange(rows_, {})); }

bool VisitResults(Transaction& store, int64_t run, int64_t after, int64_t limit,
                  const std::function<bool(v1::Result, size_t bytes)>& visit) {
  const std::vector<Row> rows = store.Run(
      "SELECT result FROM results WHERE run = $1 AND position > $2 ORDER BY position LIMIT $3",
      {run, after, limit});
  for (const Row& row : rows) {
    if (!visit(store.Parse<v1::Result>(row[0]), row[0].Bytes().size())) break;
  }
  return !rows.empty();
}

std::vector<v1::Result> ResultsWithKey(Transaction& store, int64_t run, const std::string& key) {
  return store.Messages<v1::Result>("SELECT result FROM results WHERE run = $1 AND key = $2",
                                    {run, key});
}

void ReplaceResult(Transaction& store, int64_t run, int64_t position, const v1::Result& result) {
  store.Run("UPDATE results SET result = $3 WHERE run = $1 AND position = $2",
            {run, position, result});
}

}  // namespace gradgate::db
