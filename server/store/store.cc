#include "server/store/store.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/status_macros.h"
#include "server/store/postgres.h"
#include "server/store/schema.h"
#include "server/store/sqlite.h"

namespace gradgate {
namespace {

// The most that Transaction::Insert puts in one statement.
constexpr size_t kRowsAtOnce = 64;

bool IsPostgres(std::string_view url) {
  return url.starts_with("postgresql://") || url.starts_with("postgres://");
}

std::string PathIn(std::string_view url) {
  return std::string(absl::StripPrefix(url, "sqlite://"));
}

// Returns the number of rows.
int64_t CopyTable(const std::string& table, Transaction& from, Transaction& to) {
  // A migration may have given it a first row.
  to.Run(absl::StrCat("DELETE FROM ", table), {});
  int64_t copied = 0;
  std::vector<Row> rows;
  from.Scan(absl::StrCat("SELECT * FROM ", table), [&](Row row) {
    ++copied;
    rows.push_back(std::move(row));
    if (rows.size() == kRowsAtOnce) to.Insert(table, std::exchange(rows, {}));
  });
  to.Insert(table, rows);
  return copied;
}

absl::StatusOr<int64_t> CopyTables(Transaction& from, int version, Transaction& to) {
  ASSIGN_OR_RETURN(const int present, PrepareVersions(to));
  if (present != 0) {
    return absl::InvalidArgumentError(
        "the store to fill has been used already; name a new file or an empty database");
  }
  Upgrade(to, 0, version);
  int64_t runs = 0;
  for (const std::string& table : TablesOf(version)) {
    const int64_t rows = CopyTable(table, from, to);
    if (table == "runs") runs = rows;
  }
  RETURN_IF_ERROR(from.status());
  return runs;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenDatabase(const std::string& url) {
  if (IsPostgres(url)) return OpenPostgres(url);
  const std::string path = PathIn(url);
  if (path.empty() || absl::StrContains(path, "://") || absl::StrContains(path, "dbname=")) {
    return absl::InvalidArgumentError("a store is a path, sqlite://PATH or postgresql://...");
  }
  return OpenSqlite(path);
}

absl::StatusOr<int64_t> CopyStore(const std::string& from, const std::string& to) {
  std::error_code error;
  if (!IsPostgres(from) && !absl::StrContains(PathIn(from), "://") &&
      !std::filesystem::exists(PathIn(from), error)) {
    return absl::NotFoundError(absl::StrCat("there is no store at ", from));
  }
  ASSIGN_OR_RETURN(const auto source, OpenDatabase(from));
  return source->Compute(Database::Access::kRead, [&](Transaction& in) -> absl::StatusOr<int64_t> {
    ASSIGN_OR_RETURN(const int version, VersionOf(in));
    ASSIGN_OR_RETURN(const auto target, OpenDatabase(to));
    return target->Compute(Database::Access::kWrite,
                           [&](Transaction& out) { return CopyTables(in, version, out); });
  });
}

}  // namespace gradgate
