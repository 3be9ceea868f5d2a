#include "server/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "proto/status_macros.h"

namespace gradgate {
namespace {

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

class Sqlite final : public Database, private Transaction {
 public:
  explicit Sqlite(std::string path) : path_(std::move(path)) {}

  ~Sqlite() override {
    for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
    sqlite3_close(connection_);
  }

  absl::Status Open() {
    if (path_ != ":memory:") {
      // Exclusive, since closing a file that this process has open would drop SQLite's locks.
      const int created = open(path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
      if (created >= 0) close(created);
    }
    if (sqlite3_open(path_.c_str(), &connection_) != SQLITE_OK) return Error();
    sqlite3_busy_handler(connection_, WaitForLock, nullptr);
    // Switching to WAL does not call the busy handler when two processes do it at once.
    for (int attempts = 0;; ++attempts) {
      const int code = sqlite3_exec(connection_, "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
                                    nullptr, nullptr, nullptr);
      if (code == SQLITE_OK) return absl::OkStatus();
      if (code != SQLITE_BUSY || WaitForLock(nullptr, attempts) == 0) return Error();
    }
  }

  absl::Status Transact(Access access,
                        const std::function<absl::Status(Transaction&)>& body) override {
    const absl::MutexLock lock(mutex_);
    status_ = absl::OkStatus();
    Run(access == Access::kWrite ? "BEGIN IMMEDIATE" : "BEGIN", {});
    RETURN_IF_ERROR(status_);
    const absl::Status outcome = body(*this);
    status_.Update(outcome);
    Run("COMMIT", {});
    if (!status_.ok()) sqlite3_exec(connection_, "ROLLBACK", nullptr, nullptr, nullptr);
    return status_;
  }

 private:
  std::vector<Row> Run(std::string_view sql, std::initializer_list<Value> parameters) override {
    if (!status_.ok()) return {};
    sqlite3_stmt*& statement = statements_[sql];
    if (statement == nullptr &&
        sqlite3_prepare_v2(connection_, absl::StrReplaceAll(sql, {{"$", "?"}}).c_str(), -1,
                           &statement, nullptr) != SQLITE_OK) {
      status_ = Error();
      return {};
    }
    int index = 0;
    for (const Value& value : parameters) Bind(statement, ++index, value);
    std::vector<Row> rows;
    int code = 0;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
      Row& row = rows.emplace_back();
      for (int i = 0; i < sqlite3_column_count(statement); ++i) row.push_back(Cell(statement, i));
    }
    if (code != SQLITE_DONE) {
      status_ = Error();
      rows.clear();
    }
    sqlite3_reset(statement);
    return rows;
  }

  absl::Status Error() const {
    return absl::InternalError(
        absl::StrCat("the store ", path_, ": ", sqlite3_errmsg(connection_)));
  }

  const std::string path_;
  absl::Mutex mutex_;  // Held for each transaction, and so guards all below.
  sqlite3* connection_ = nullptr;
  absl::flat_hash_map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(const std::string& path) {
  auto database = std::make_unique<Sqlite>(path);
  RETURN_IF_ERROR(database->Open());
  return database;
}

}  // namespace gradgate
