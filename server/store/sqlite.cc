#include "server/store/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/status_macros.h"
#include "server/store/connection_pool.h"
#include "server/store/writers_lock.h"

namespace gradgate {
namespace {

using Access = Database::Access;
using Body = std::function<absl::Status(Transaction&)>;

constexpr std::string_view kInMemory = ":memory:";

// Other processes hold the write lock for milliseconds, so poll for it that often, for 20 s.
int WaitForLock(void* /*unused*/, int attempts) {
  constexpr int kPollMicroseconds = 1000;
  constexpr int kPolls = 20'000;
  usleep(kPollMicroseconds);
  return attempts < kPolls ? 1 : 0;
}

void Bind(sqlite3_stmt* statement, int index, const Value& value) {
  std::visit(absl::Overload{[&](std::monostate) { sqlite3_bind_null(statement, index); },
                            [&](int64_t number) { sqlite3_bind_int64(statement, index, number); },
                            [&](double number) { sqlite3_bind_double(statement, index, number); },
                            [&](const std::string& text) {
                              sqlite3_bind_text64(statement, index, text.data(), text.size(),
                                                  SQLITE_STATIC, SQLITE_UTF8);
                            },
                            [&](const Blob& blob) {
                              sqlite3_bind_blob64(statement, index, blob.bytes.data(),
                                                  blob.bytes.size(), SQLITE_STATIC);
                            }},
             value.storage());
}

Value Cell(sqlite3_stmt* statement, int column) {
  const auto bytes = [&] {
    const auto* start = static_cast<const char*>(sqlite3_column_blob(statement, column));
    return std::string(start, start + sqlite3_column_bytes(statement, column));
  };
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER: return sqlite3_column_int64(statement, column);
    case SQLITE_FLOAT: return sqlite3_column_double(statement, column);
    case SQLITE_TEXT: return bytes();
    case SQLITE_BLOB: return Blob{bytes()};
    default: return {};
  }
}

// One connection. Not thread-safe.
class SqliteConnection final : private Transaction {
 public:
  explicit SqliteConnection(std::string path) : path_(std::move(path)) {}

  ~SqliteConnection() override {
    for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
    sqlite3_close(connection_);
  }

  absl::Status Open() {
    if (sqlite3_open_v2(path_.c_str(), &connection_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        nullptr) != SQLITE_OK) {
      return Error();
    }
    sqlite3_busy_handler(connection_, WaitForLock, nullptr);
    // Switching to WAL does not call the busy handler when two processes do it at once.
    for (int attempts = 0;; ++attempts) {
      const int code = Execute(
          "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-16384; "
          "PRAGMA journal_size_limit=16777216; PRAGMA temp_store=MEMORY");
      if (code == SQLITE_OK) return absl::OkStatus();
      if (code != SQLITE_BUSY || WaitForLock(nullptr, attempts) == 0) return Error();
    }
  }

  absl::Status Transact(Access access, const Body& body) {
    status_ = absl::OkStatus();
    if (access != Access::kRead && flushes_ != (access == Access::kWrite)) {
      if (Execute(flushes_ ? "PRAGMA synchronous=NORMAL" : "PRAGMA synchronous=FULL") !=
          SQLITE_OK) {
        return Error();
      }
      flushes_ = !flushes_;
    }
    Run(access == Access::kRead ? "BEGIN" : "BEGIN IMMEDIATE", {});
    RETURN_IF_ERROR(status_);
    now_ = absl::Now();
    const absl::Status outcome = body(*this);
    status_.Update(outcome);
    Run("COMMIT", {});
    if (!status_.ok()) Execute("ROLLBACK");
    return status_;
  }

 private:
  int Execute(const char* sql) { return sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr); }

  void Send(std::string_view sql, std::span<const Value> parameters,
            const Visitor* visit) override {
    if (!status_.ok() || sql == db::kLockOutWriters) return;
    sqlite3_stmt*& statement = statements_[sql];
    if (statement == nullptr) {
      // SQLite has one writer at a time, and so no row locks.
      const std::string translated =
          absl::StrReplaceAll(sql, {{"$", "?"}, {" FOR UPDATE SKIP LOCKED", ""}});
      if (sqlite3_prepare_v2(connection_, translated.c_str(), -1, &statement, nullptr) !=
          SQLITE_OK) {
        status_ = Error();
        return;
      }
    }
    int index = 0;
    for (const Value& value : parameters) Bind(statement, ++index, value);
    int code = 0;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
      Row row(sqlite3_column_count(statement));
      for (int i = 0; i < std::ssize(row); ++i) row[i] = Cell(statement, i);
      if (visit != nullptr) (*visit)(std::move(row));
    }
    if (code != SQLITE_DONE) status_ = Error();
    sqlite3_reset(statement);
  }

  absl::Status Error() const {
    const int code = sqlite3_errcode(connection_);
    const bool transient = code == SQLITE_BUSY || code == SQLITE_FULL || code == SQLITE_IOERR;
    return {transient ? absl::StatusCode::kUnavailable : absl::StatusCode::kInternal,
            absl::StrCat("the store ", path_, ": ", sqlite3_errmsg(connection_))};
  }

  const std::string path_;
  sqlite3* connection_ = nullptr;
  bool flushes_ = true;
  absl::flat_hash_map<std::string, sqlite3_stmt*> statements_;
};

// Has one connection for all writes, and one for each concurrent reader.
class Sqlite final : public Database {
 public:
  explicit Sqlite(const std::string& path) : path_(path), writer_(path) {}

  absl::Status Open() {
    if (path_ != kInMemory) {
      // With O_EXCL an existing file is not opened. Closing it would drop the locks that SQLite
      // holds on it in this process.
      const int created = open(path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
      if (created >= 0) close(created);
    }
    return writer_.Open();
  }

  absl::Status Transact(Access access, const Body& body) override {
    if (access != Access::kRead || path_ == kInMemory) {
      const std::lock_guard lock(writing_);
      return writer_.Transact(access, body);
    }
    std::unique_ptr<SqliteConnection> reader = readers_.Take();
    if (!reader) {
      reader = std::make_unique<SqliteConnection>(path_);
      RETURN_IF_ERROR(reader->Open());
    }
    absl::Status status = reader->Transact(access, body);
    readers_.Return(std::move(reader));
    return status;
  }

 private:
  const std::string path_;
  std::mutex writing_;
  SqliteConnection writer_;
  ConnectionPool<SqliteConnection> readers_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(const std::string& path) {
  auto database = std::make_unique<Sqlite>(path);
  RETURN_IF_ERROR(database->Open());
  return database;
}

}  // namespace gradgate
