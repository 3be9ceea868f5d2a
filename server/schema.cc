#include "server/schema.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gradgate {
namespace {

// Entry N takes a store from version N to N + 1. A released entry never changes.
// Times are microseconds since the epoch; each BLOB but a chunk is a message of proto/.
constexpr std::array kMigrations = {R"sql(
  CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, request_id TEXT UNIQUE,
    action INTEGER NOT NULL, pool TEXT NOT NULL, state INTEGER NOT NULL, created INTEGER NOT NULL,
    served INTEGER NOT NULL, summary BLOB NOT NULL, schedule TEXT NOT NULL,
    -- The run that it is compared with, or 0, and when it was last created or compared with.
    baseline INTEGER NOT NULL, used INTEGER NOT NULL,
    -- A Worker with the labels that its jobs need.
    needs BLOB NOT NULL);
  CREATE INDEX runs_by_state ON runs (state, pool);
  CREATE TABLE specs (run INTEGER PRIMARY KEY, spec BLOB NOT NULL);

  -- Unfinished jobs only. A token of 0 means queued.
  CREATE TABLE jobs (
    number INTEGER PRIMARY KEY, run INTEGER NOT NULL, device TEXT NOT NULL,
    token INTEGER NOT NULL DEFAULT 0, expires INTEGER, losses INTEGER NOT NULL DEFAULT 0,
    rerun INTEGER NOT NULL, only_worker TEXT NOT NULL, job BLOB NOT NULL);
  CREATE INDEX jobs_by_worker ON jobs (only_worker) WHERE only_worker <> '';
  CREATE INDEX jobs_by_run ON jobs (run, token, device);
  CREATE INDEX jobs_by_expiry ON jobs (expires) WHERE expires IS NOT NULL;

  CREATE TABLE results (
    run INTEGER NOT NULL, position INTEGER NOT NULL, key TEXT NOT NULL, result BLOB NOT NULL,
    PRIMARY KEY (run, position));
  CREATE INDEX results_by_key ON results (run, key);
  CREATE TABLE workers (
    id TEXT PRIMARY KEY, pool TEXT NOT NULL, seen INTEGER NOT NULL, worker BLOB NOT NULL);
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

  -- `triggered` is the pool of a trigger that has yet to fire. `ended`, `outcome` and `succeeded`
  -- are of the runs that have ended in any way, and `finished_run` is the last that ran to its end.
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
  CREATE TABLE latest_timings (
    subject TEXT, dtype INTEGER, device TEXT, case_name TEXT, mode INTEGER, variant INTEGER,
    updated INTEGER, phase INTEGER, seconds REAL,
    PRIMARY KEY (subject, dtype, device, case_name, mode, variant, phase))
)sql"};

}  // namespace

absl::Status Migrate(Database& database) {
  return database.Transact(Database::Access::kWrite, [](Transaction& store) {
    store.Run("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)", {});
    const std::optional<Row> latest = store.First("SELECT max(version) FROM migrations", {});
    size_t version = latest ? (*latest)[0].Int() : 0;
    if (version > kMigrations.size()) {
      return absl::FailedPreconditionError(absl::StrCat("the store has format ", version,
                                                        ", from a newer gradgate; this one reads ",
                                                        kMigrations.size(), " and older"));
    }
    for (; version < kMigrations.size(); ++version) {
      for (const std::string_view statement : absl::StrSplit(kMigrations[version], ';')) {
        store.Run(statement, {});
      }
      store.Run("INSERT INTO migrations VALUES ($1)", {version + 1});
    }
    return absl::OkStatus();
  });
}

}  // namespace gradgate
