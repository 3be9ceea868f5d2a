#include "server/store/schema.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

// Entry N takes a store from version N to N + 1. A released entry never changes.
// The writer that holds the lock assigns all numbers, so a store has no sequences and can be copied
// row by row. Times are microseconds since the epoch; each BLOB but a chunk is a message of proto/.
constexpr std::array kMigrations = {R"sql(
  CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, request_id TEXT UNIQUE,
    action INTEGER NOT NULL, pool TEXT NOT NULL, state INTEGER NOT NULL, created INTEGER NOT NULL,
    -- Its recent slot time (see server/queue/fair_share.h), and when it last had any.
    share REAL NOT NULL, served INTEGER NOT NULL DEFAULT 0,
    summary BLOB NOT NULL, schedule TEXT NOT NULL,
    -- The run that it is compared with, or 0, and when it was last created or compared with.
    baseline INTEGER NOT NULL, used INTEGER NOT NULL,
    -- A Worker with the labels that its jobs need.
    needs BLOB NOT NULL);
  CREATE INDEX runs_by_state ON runs (state, pool);
  CREATE TABLE specs (run INTEGER PRIMARY KEY, spec BLOB NOT NULL);

  -- Unfinished jobs only. A queued one has the token 0 and no holder. `cost` is how many
  -- milliseconds it last took, or 0 if that was short or is not known.
  CREATE TABLE jobs (
    number INTEGER PRIMARY KEY, run INTEGER NOT NULL, device TEXT NOT NULL, cost INTEGER NOT NULL,
    rerun INTEGER NOT NULL, only_worker TEXT NOT NULL, job BLOB NOT NULL,
    token INTEGER NOT NULL DEFAULT 0, holder TEXT, slot INTEGER, expires INTEGER,
    losses INTEGER NOT NULL DEFAULT 0);
  CREATE INDEX jobs_by_worker ON jobs (only_worker) WHERE only_worker <> '';
  CREATE INDEX jobs_by_run ON jobs (run, token, device, cost DESC, number);
  CREATE INDEX jobs_by_holder ON jobs (holder) WHERE holder IS NOT NULL;
  -- How many rows `jobs` has, which would be slow to count.
  CREATE TABLE backlog (run INTEGER, device TEXT, jobs INTEGER NOT NULL, PRIMARY KEY (run, device));
  CREATE TABLE costs (
    subject TEXT, key TEXT, updated INTEGER NOT NULL, cost INTEGER NOT NULL,
    PRIMARY KEY (subject, key));

  CREATE TABLE results (
    run INTEGER NOT NULL, position INTEGER NOT NULL, key TEXT NOT NULL, result BLOB NOT NULL,
    PRIMARY KEY (run, position));
  CREATE INDEX results_by_key ON results (run, key);
  CREATE TABLE workers (
    holder TEXT PRIMARY KEY, id TEXT NOT NULL, pool TEXT NOT NULL, seen INTEGER NOT NULL,
    worker BLOB NOT NULL);
  -- A revoked token keeps its digest, and loses its name.
  CREATE TABLE tokens (
    digest TEXT PRIMARY KEY, name TEXT UNIQUE, role INTEGER NOT NULL, created INTEGER NOT NULL);
  CREATE TABLE chunks (digest TEXT PRIMARY KEY, uploaded INTEGER NOT NULL, content BLOB NOT NULL);
  CREATE TABLE chunk_uses (owner TEXT, digest TEXT, PRIMARY KEY (owner, digest));
  CREATE TABLE retention (days INTEGER NOT NULL, pruned INTEGER NOT NULL);
  INSERT INTO retention VALUES (90, 0);

  -- `change` and `ratio` are the latest comparison's. A steady point was the same as its baseline.
  CREATE TABLE series (
    number INTEGER PRIMARY KEY, schedule TEXT NOT NULL, key TEXT NOT NULL,
    baseline INTEGER NOT NULL, updated INTEGER NOT NULL, change INTEGER NOT NULL, ratio REAL,
    description BLOB NOT NULL, UNIQUE (schedule, key));
  CREATE TABLE points (
    series INTEGER, run INTEGER, taken INTEGER NOT NULL, seconds REAL NOT NULL,
    steady INTEGER NOT NULL, point BLOB NOT NULL, PRIMARY KEY (series, run));
  CREATE TABLE mutes (subjects TEXT PRIMARY KEY, until INTEGER NOT NULL, reason TEXT NOT NULL);

  -- `triggered` is the pool of a trigger that has yet to fire. `ended` and `outcome` are of the last
  -- run that ended in any way, and `succeeded` is when one last ended well. `finished_run` is the
  -- last run that was neither cancelled nor refused.
  CREATE TABLE schedules (
    name TEXT PRIMARY KEY, next INTEGER NOT NULL, triggered TEXT,
    last_run INTEGER NOT NULL DEFAULT 0, finished_run INTEGER NOT NULL DEFAULT 0,
    ended INTEGER NOT NULL DEFAULT 0, outcome INTEGER, succeeded INTEGER NOT NULL DEFAULT 0,
    schedule BLOB NOT NULL);

  -- What /metrics shows.
  CREATE TABLE totals (
    verdict INTEGER, dtype INTEGER, device TEXT, bucket INTEGER, results INTEGER, seconds REAL,
    PRIMARY KEY (verdict, dtype, device, bucket));
  CREATE TABLE latest_checks (
    subject TEXT, dtype INTEGER, device TEXT, case_name TEXT, mode INTEGER, variant INTEGER,
    updated INTEGER, verdict INTEGER, error REAL, resolution REAL,
    PRIMARY KEY (subject, dtype, device, case_name, mode, variant));
  CREATE INDEX latest_checks_of_jobs ON latest_checks (subject) WHERE mode = 0;
  CREATE TABLE latest_timings (
    subject TEXT, dtype INTEGER, device TEXT, case_name TEXT, mode INTEGER, variant INTEGER,
    updated INTEGER, phase INTEGER, seconds REAL,
    PRIMARY KEY (subject, dtype, device, case_name, mode, variant, phase))
)sql"};

}  // namespace

absl::Status Migrate(Database& database) {
  return database.Transact(Database::Access::kWrite, [](Transaction& store) {
    ASSIGN_OR_RETURN(const int version, PrepareVersions(store));
    Upgrade(store, version, kMigrations.size());
    return absl::OkStatus();
  });
}

absl::StatusOr<int> VersionOf(Transaction& store) {
  const std::optional<Row> latest = store.First("SELECT max(version) FROM migrations", {});
  if (!latest) return store.status();
  const int64_t version = (*latest)[0].Int();
  if (version <= std::ssize(kMigrations)) return static_cast<int>(version);
  return absl::FailedPreconditionError(absl::StrCat("the store has format ", version,
                                                    ", from a newer gradgate; this one reads ",
                                                    kMigrations.size(), " and older"));
}

absl::StatusOr<int> PrepareVersions(Transaction& store) {
  store.Run("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)", {});
  return VersionOf(store);
}

void Upgrade(Transaction& store, int from, int to) {
  for (int version = from; version < to; ++version) {
    for (const std::string_view statement : absl::StrSplit(kMigrations.at(version), ';')) {
      store.Run(statement, {});
    }
    store.Run("INSERT INTO migrations VALUES ($1)", {version + 1});
  }
}

std::vector<std::string> TablesOf(int version) {
  std::vector<std::string> tables;
  for (const char* migration : std::span(kMigrations).first(version)) {
    const std::vector<std::string_view> parts = absl::StrSplit(migration, "CREATE TABLE ");
    for (const std::string_view part : std::span(parts).subspan(1)) {
      tables.emplace_back(part.substr(0, part.find(' ')));
    }
  }
  return tables;
}

}  // namespace gradgate
