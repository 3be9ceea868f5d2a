#include "server/store/postgres.h"

#include <poll.h>

#include <atomic>
#include <map>
#include <thread>

#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "server/store/connection_pool.h"
#include "server/store/postgres_connection.h"
#include "server/store/writers_lock.h"

namespace gradgate {
namespace {

// The queue's tables change between empty and millions of rows faster than PostgreSQL updates their
// statistics. Every statement has a suitable index, so the planner is told to use indexes. Commits
// are made durable even if the server's default is otherwise.
constexpr const char* kSessionSettings =
    "SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan; "
    "SELECT set_config('synchronous_commit', 'on', false) "
    "WHERE current_setting('synchronous_commit') = 'off'";

// How soon a listener notices that it is to stop, or tries to connect again.
constexpr int kListenerPauseMs = 100;

// Nothing if libpq cannot read it.
std::optional<std::map<std::string, std::string>> SettingsIn(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options) return std::nullopt;
  std::map<std::string, std::string> settings;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) settings[option->keyword] = option->val;
  }
  return settings;
}

class Postgres final : public Database {
 public:
  explicit Postgres(std::string url) : url_(std::move(url)) {}

  absl::Status Transact(Access access,
                        const std::function<absl::Status(Transaction&)>& body) override {
    // An idle connection may have been lost since it was last used.
    std::unique_ptr<PostgresConnection> connection = idle_.Take();
    while (connection && !Begin(access, *connection).ok()) connection = idle_.Take();
    if (!connection) {
      connection = std::make_unique<PostgresConnection>(url_, kSessionSettings);
      RETURN_IF_ERROR(Begin(access, *connection));
    }
    absl::Status outcome = body(*connection);
    if (outcome.ok() && access == Access::kWrite) connection->Run(notification_, {});
    connection->Run(outcome.ok() ? "COMMIT" : "ROLLBACK", {});
    connection->Await();
    RETURN_IF_ERROR(connection->status());
    idle_.Return(std::move(connection));
    return outcome;
  }

  absl::Time Now() const override { return absl::Now() + absl::Microseconds(clock_lead_.load()); }

  void Listen(const std::function<void()>& changed) override {
    listener_ = {};
    if (!changed) return;
    listener_ = std::jthread([this, changed](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        RelayNotifications(changed, stop);
        if (!stop.stop_requested()) absl::SleepFor(absl::Milliseconds(kListenerPauseMs));
      }
    });
  }

 private:
  absl::Status Begin(Access access, PostgresConnection& connection) {
    if (access == Access::kRead) {
      connection.Run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", {});
    } else {
      connection.Run("BEGIN ISOLATION LEVEL READ COMMITTED", {});
      // If this coordinator freezes, the timeout releases its locks for the others.
      connection.Run("SET LOCAL idle_in_transaction_session_timeout = '10s'", {});
    }
    if (access == Access::kLease) connection.Run("SET LOCAL synchronous_commit = off", {});
    if (access == Access::kWrite) db::LockOutWriters(connection);
    const std::optional<Row> clock = connection.First(
        "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)", {});
    if (!clock) return connection.status();
    connection.set_now(absl::FromUnixMicros((*clock)[0].Int()));
    clock_lead_ = absl::ToInt64Microseconds(connection.now() - absl::Now());
    return absl::OkStatus();
  }

  // Returns when the connection is lost or `stop` is requested.
  void RelayNotifications(const std::function<void()>& changed, const std::stop_token& stop) const {
    const PostgresConnection connection(url_, "LISTEN gradgate");
    while (connection.status().ok() && !stop.stop_requested()) {
      pollfd socket{PQsocket(connection.handle()), POLLIN};
      poll(&socket, 1, kListenerPauseMs);
      if (PQconsumeInput(connection.handle()) == 0) return;
      while (PGnotify* notice = PQnotifies(connection.handle())) {
        if (notice->extra != name_) changed();
        PQfreemem(notice);
      }
    }
  }

  const std::string url_;
  // Sent with each notification, so that the listener can ignore this object's own.
  const std::string name_ = absl::StrCat(absl::Uniform<uint64_t>(absl::BitGen()));
  const std::string notification_ = absl::StrCat("NOTIFY gradgate, '", name_, "'");
  // How far the database's clock was ahead of ours when last read, in microseconds.
  std::atomic<int64_t> clock_lead_ = 0;
  ConnectionPool<PostgresConnection> idle_;
  std::jthread listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(const std::string& url) {
  // With an unescaped @ or / in the password, libpq reads a part of the password as the host, and
  // its error would show that part.
  auto settings = SettingsIn(url);
  const auto misread = [&](const char* name) { return absl::StrContains((*settings)[name], '@'); };
  if (!settings || misread("host") || misread("port") || misread("dbname")) {
    return absl::InvalidArgumentError(
        "the store's URL is not postgresql://USER:PASSWORD@HOST:PORT/DATABASE?SETTING=VALUE, with "
        "settings that libpq knows; in a password, write @ as %40, / as %2F and % as %25");
  }
  auto database = std::make_unique<Postgres>(url);
  RETURN_IF_ERROR(database->Transact(Database::Access::kRead, [](Transaction& store) {
    if (store.First("SELECT 1 WHERE current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')",
                    {})) {
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError("the store's database must have the encoding UTF8");
  }));
  return database;
}

bool HoldsPassword(const std::string& url) {
  const auto settings = SettingsIn(url);
  return settings && settings->contains("password");
}

}  // namespace gradgate
