#include "server/store/database.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/bundle.h"
#include "common/text.h"

namespace gradgate {
namespace {

// An entry of PostgreSQL's indexes has at most 2,704 bytes, and ours have up to three texts.
constexpr size_t kMaxIndexedBytes = 800;

bool ReturnsRows(std::string_view sql) {
  return sql.starts_with("SELECT") || sql.starts_with("WITH") ||
         absl::StrContains(sql, " RETURNING ");
}

std::string InsertStatement(std::string_view table, size_t rows, size_t columns) {
  std::string sql = absl::StrCat("INSERT INTO ", table, " VALUES (");
  for (size_t i = 0; i < rows * columns; ++i) {
    absl::StrAppend(&sql, i == 0 ? "$" : i % columns == 0 ? "), ($" : ", $", i + 1);
  }
  return sql + ")";
}

}  // namespace

Value::Value(std::string text) {
  if (absl::StrContains(text, '\0')) {
    absl::StrReplaceAll({{std::string_view("\0", 1), "\uFFFD"}}, &text);
  }
  storage_ = std::move(text);
}

std::string Indexable(std::string text) {
  if (text.size() <= kMaxIndexedBytes && !absl::StrContains(text, '\0')) return text;
  return absl::StrCat(Tail(text.substr(0, kMaxIndexedBytes / 4)), "...", Digest(text));
}

std::vector<Row> Transaction::Run(std::string_view sql, std::initializer_list<Value> parameters) {
  if (!ReturnsRows(sql)) {
    Send(sql, parameters, nullptr);
    return {};
  }
  std::vector<Row> rows;
  const Visitor keep = [&](Row row) { rows.push_back(std::move(row)); };
  Send(sql, parameters, &keep);
  Await();
  if (!status_.ok()) rows.clear();
  return rows;
}

std::optional<Row> Transaction::First(std::string_view sql,
                                      std::initializer_list<Value> parameters) {
  std::vector<Row> rows = Run(sql, parameters);
  if (rows.empty()) return std::nullopt;
  return std::move(rows.front());
}

std::vector<Row> Transaction::RunEach(std::string_view sql, std::span<const Row> parameters) {
  std::vector<Row> rows;
  const Visitor keep = [&](Row row) { rows.push_back(std::move(row)); };
  const bool waited_for = !parameters.empty() && ReturnsRows(sql);
  for (const Row& values : parameters) Send(sql, values, waited_for ? &keep : nullptr);
  if (waited_for) Await();
  if (!status_.ok()) rows.clear();
  return rows;
}

void Transaction::Insert(std::string_view table, std::span<const Row> rows) {
  // Each number of rows needs a prepared statement of its own, so only three numbers are used.
  for (const size_t size : {64, 8, 1}) {
    if (rows.size() < size) continue;
    const std::string sql = InsertStatement(table, size, rows.front().size());
    for (Row values; rows.size() >= size; rows = rows.subspan(size)) {
      values.clear();
      for (const Row& row : rows.first(size)) values.insert(values.end(), row.begin(), row.end());
      Send(sql, values, nullptr);
    }
  }
}

void Transaction::Scan(std::string_view sql, const Visitor& visit) {
  Send(sql, {}, &visit);
  Await();
}

}  // namespace gradgate
