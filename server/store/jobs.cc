#include "server/store/jobs.h"

// `coalesce(holder, '') = $N` keeps both query planners on the primary key. With a plain comparison
// they may choose the index on `holder`, which is slower.

namespace gradgate::db {
namespace {

// Bounds the memory that queueing a large run takes.
constexpr size_t kJobsInsertedAtOnce = 1024;

// From a row that starts with a job's number and token.
v1::Attempt AttemptIn(const Row& row) {
  v1::Attempt attempt;
  attempt.set_job(row[0].Int());
  attempt.set_token(row[1].Int());
  return attempt;
}

}  // namespace

void InsertJobs(Transaction& store, int64_t run, std::span<const v1::Job> jobs,
                std::span<const int64_t> costs, const std::string& only_worker) {
  int64_t last = store.First("SELECT max(number) FROM jobs", {}).value_or(Row(1))[0].Int();
  std::vector<Row> rows;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const v1::Job& job = jobs[i];
    rows.push_back({++last, run, job.device(), costs[i], job.has_suspect(), only_worker, job});
    if (rows.size() == kJobsInsertedAtOnce || i + 1 == jobs.size()) {
      store.Insert("jobs (number, run, device, cost, rerun, only_worker, job)",
                   std::exchange(rows, {}));
    }
  }
}

void AddToBacklog(Transaction& store, int64_t run, const std::string& device, int64_t change) {
  store.Run(
      "INSERT INTO backlog VALUES ($1, $2, $3) "
      "ON CONFLICT (run, device) DO UPDATE SET jobs = backlog.jobs + $3",
      {run, device, change});
}

void DeleteJobsOfRun(Transaction& store, int64_t run) {
  store.Run("DELETE FROM jobs WHERE run = $1", {run});
  store.Run("DELETE FROM backlog WHERE run = $1", {run});
}

std::vector<v1::Job> RerunsOf(Transaction& store, int64_t run) {
  return store.Messages<v1::Job>("SELECT job FROM jobs WHERE run = $1 AND rerun = 1", {run});
}

bool HasQueuedJob(Transaction& store, int64_t run, const std::string& device) {
  return store
      .First("SELECT 1 FROM jobs WHERE run = $1 AND token = 0 AND device = $2 LIMIT 1",
             {run, device})
      .has_value();
}

void ClearStaleReservations(Transaction& store) {
  store.Run(
      "UPDATE jobs SET only_worker = '' "
      "WHERE only_worker <> '' AND only_worker NOT IN (SELECT id FROM workers)",
      {});
}

std::vector<QueuedJob> LockQueuedJobs(Transaction& store, int64_t run, const std::string& device,
                                      const std::string& worker, int limit) {
  return store.Map(
      "SELECT number, losses, job FROM jobs WHERE run = $1 AND token = 0 AND device = $2 AND "
      "only_worker IN ('', $4) ORDER BY cost DESC, number LIMIT $3 FOR UPDATE SKIP LOCKED",
      {run, device, limit, worker}, [&](const Row& row) {
        return QueuedJob{row[0].Int(), row[1].Int(), store.Parse<v1::Job>(row[2])};
      });
}

void SetLease(Transaction& store, const std::string& holder, const v1::Attempt& attempt, int slot,
              absl::Time expires) {
  store.Run("UPDATE jobs SET token = $2, holder = $3, slot = $4, expires = $5 WHERE number = $1",
            {attempt.job(), attempt.token(), holder, slot, expires});
}

std::optional<absl::Time> LeaseExpiry(Transaction& store, const std::string& holder,
                                      const v1::Attempt& attempt) {
  const auto row = store.First(
      "SELECT expires FROM jobs WHERE number = $1 AND token = $2 AND coalesce(holder, '') = $3",
      {attempt.job(), attempt.token(), holder});
  if (!row) return std::nullopt;
  return (*row)[0].Time();
}

void SetLeaseExpiry(Transaction& store, const v1::Attempt& attempt, absl::Time expires) {
  store.Run("UPDATE jobs SET expires = $3 WHERE number = $1 AND token = $2",
            {attempt.job(), attempt.token(), expires});
}

void CapLeaseExpiries(Transaction& store, const std::string& holder, absl::Time latest) {
  store.Run("UPDATE jobs SET expires = $2 WHERE holder = $1 AND expires > $2", {holder, latest});
}

std::vector<v1::Attempt> LeasesOfSlot(Transaction& store, const std::string& holder, int slot) {
  return store.Map("SELECT number, token FROM jobs WHERE holder = $1 AND slot = $2", {holder, slot},
                   AttemptIn);
}

void RequeueJob(Transaction& store, const std::string& holder, const v1::Attempt& attempt,
                int added_losses) {
  store.Run(
      "UPDATE jobs SET token = 0, holder = NULL, losses = losses + $4 "
      "WHERE number = $1 AND token = $2 AND coalesce(holder, '') = $3",
      {attempt.job(), attempt.token(), holder, added_losses});
}

std::vector<ExpiredLease> LockExpiredLeases(Transaction& store,
                                            const std::optional<std::string>& holder,
                                            absl::Time now) {
  // Every holder starts with a hexadecimal digit, so all lie between "" and "~".
  return store.Map(
      "SELECT number, token, holder, losses, job FROM jobs "
      "WHERE holder BETWEEN $1 AND $2 AND expires < $3 FOR UPDATE SKIP LOCKED",
      {holder.value_or(""), holder.value_or("~"), now}, [&](const Row& row) {
        return ExpiredLease{row[2].Text(), AttemptIn(row), row[3].Int(),
                            store.Parse<v1::Job>(row[4])};
      });
}

std::vector<FinishedJob> DeleteReportedJobs(Transaction& store, const std::string& holder,
                                            const Reports& reports) {
  std::vector<Row> attempts;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, const v1::JobOutcome*> outcomes;
  for (const auto& report : reports) {
    attempts.push_back({report.attempt().job(), report.attempt().token(), holder});
    outcomes.try_emplace({attempts.back()[0].Int(), attempts.back()[1].Int()}, &report.outcome());
  }
  std::vector<FinishedJob> finished;
  finished.reserve(attempts.size());
  for (const Row& row : store.RunEach(
           "DELETE FROM jobs WHERE number = $1 AND token = $2 AND coalesce(holder, '') = $3 "
           "RETURNING run, number, token, cost, job",
           attempts)) {
    finished.push_back({row[0].Int(), row[3].Int(), store.Parse<v1::Job>(row[4]),
                        outcomes.at({row[1].Int(), row[2].Int()})});
  }
  return finished;
}

std::vector<QueueDepth> QueueDepths(Transaction& store) {
  return store.Map(
      "SELECT device, CAST(sum(jobs) AS BIGINT), CAST(sum((SELECT count(*) FROM jobs WHERE "
      "run = backlog.run AND token > 0 AND device = backlog.device)) AS BIGINT) FROM backlog "
      "WHERE run IN (SELECT number FROM runs WHERE state = $1 AND pool = '') GROUP BY 1",
      {v1::STATE_RUNNING}, [](const Row& row) {
        return QueueDepth{row[0].Text(), row[1].Int() - row[2].Int(), row[2].Int()};
      });
}

absl::flat_hash_map<CostKey, int64_t> LoadCosts(Transaction& store, const std::string& first,
                                                const std::string& last) {
  absl::flat_hash_map<CostKey, int64_t> costs;
  for (const Row& row : store.Run(
           "SELECT subject, key, cost FROM costs WHERE subject BETWEEN $1 AND $2", {first, last})) {
    costs[{row[0].Text(), row[1].Text()}] = row[2].Int();
  }
  return costs;
}

void SetCost(Transaction& store, const CostKey& key, int64_t milliseconds, absl::Time now) {
  store.Run(
      "INSERT INTO costs VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (subject, key) DO UPDATE SET updated = $3, cost = $4",
      {key.first, key.second, now, milliseconds});
}

void DeleteCost(Transaction& store, const CostKey& key) {
  store.Run("DELETE FROM costs WHERE subject = $1 AND key = $2", {key.first, key.second});
}

}  // namespace gradgate::db
