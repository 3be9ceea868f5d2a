#include "server/store/postgres_connection.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>

#include "absl/functional/overload.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace gradgate {
namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

// The fixed numbers of PostgreSQL's built-in types.
constexpr Oid kInferred = 0, kBool = 16, kBytea = 17, kInt8 = 20, kInt4 = 23, kText = 25,
              kFloat8 = 701;
constexpr int kBinary = 1;
// Both bound the memory that a long transaction takes.
constexpr size_t kMaxInFlight = 1024;
constexpr int kRowsAtOnce = 64;

// Parameters in the binary format. They point into the values.
struct Parameters {
  explicit Parameters(std::span<const Value> values) : formats(values.size(), kBinary) {
    numbers.reserve(values.size());
    for (const Value& value : values) {
      std::visit(absl::Overload{
                     [&](std::monostate) { Add(kInferred, nullptr, 0); },
                     [&](int64_t number) { AddNumber(kInt8, number); },
                     [&](double number) { AddNumber(kFloat8, std::bit_cast<int64_t>(number)); },
                     [&](const std::string& text) { Add(kText, text.data(), text.size()); },
                     [&](const Blob& blob) { Add(kBytea, blob.bytes.data(), blob.bytes.size()); }},
                 value.storage());
    }
  }

  void AddNumber(Oid type, int64_t bits) {
    Add(type, reinterpret_cast<const char*>(&numbers.emplace_back(htobe64(bits))), sizeof bits);
  }

  void Add(Oid type, const char* start, size_t size) {
    types.push_back(type);
    starts.push_back(start);
    sizes.push_back(static_cast<int>(size));
  }

  std::vector<uint64_t> numbers;
  std::vector<Oid> types;
  std::vector<const char*> starts;
  std::vector<int> sizes;
  std::vector<int> formats;
};

// The schema is written in SQLite's types. Text must sort by its bytes, as it does there.
std::string Translated(std::string_view sql) {
  if (!absl::StrContains(sql, "CREATE TABLE")) return std::string(sql);
  return absl::StrReplaceAll(sql, {{" INTEGER", " BIGINT"},
                                   {" REAL", " DOUBLE PRECISION"},
                                   {" BLOB", " BYTEA"},
                                   {" TEXT", " TEXT COLLATE \"C\""}});
}

// Whether the same transaction may succeed later. In order, the SQLSTATE classes are: a lost
// connection, a standby or a timeout, a deadlock, a lack of resources, a lock, a shutdown, the
// disk.
bool IsTransient(const char* state) {
  constexpr std::array kClasses = {"08", "25", "40", "53", "55", "57", "58"};
  return state == nullptr || std::ranges::count(kClasses, std::string_view(state, 2)) > 0;
}

}  // namespace

PostgresConnection::PostgresConnection(const std::string& url, const char* set_up) {
  // The URL comes last, so that it overrides the rest. The timeouts detect a dead server within
  // seconds.
  const std::vector<std::pair<const char*, const char*>> settings = {
      {"fallback_application_name", "gradgate"},
      {"target_session_attrs", "read-write"},
      {"connect_timeout", "5"},
      {"keepalives_idle", "5"},
      {"keepalives_interval", "2"},
      {"tcp_user_timeout", "10000"},
      {"dbname", url.c_str()},
      {"client_encoding", "UTF8"},
      {nullptr, nullptr}};
  std::vector<const char*> names, values;
  for (const auto& [name, value] : settings) {
    names.push_back(name);
    values.push_back(value);
  }
  connection_.reset(PQconnectdbParams(names.data(), values.data(), /*expand_dbname=*/1));
  if (PQstatus(handle()) != CONNECTION_OK) {
    Fail(nullptr);
    return;
  }
  PQsetNoticeProcessor(handle(), [](void*, const char*) {}, nullptr);
  const Result result(PQexec(handle(), set_up), PQclear);
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR || PQenterPipelineMode(handle()) == 0) {
    Fail(result.get());
  }
}

void PostgresConnection::Send(std::string_view sql, std::span<const Value> parameters,
                              const Visitor* visit) {
  if (in_flight_.size() >= kMaxInFlight) Await();
  if (!status_.ok()) return;
  const Parameters bound(parameters);
  const int count = static_cast<int>(parameters.size());
  std::string& name = prepared_[sql];
  if (name.empty()) {
    name = absl::StrCat("gradgate", prepared_.size());
    if (PQsendPrepare(handle(), name.c_str(), Translated(sql).c_str(), count, bound.types.data()) ==
        0) {
      return Fail(nullptr);
    }
    in_flight_.push_back(nullptr);
  }
  if (PQsendQueryPrepared(handle(), name.c_str(), count, bound.starts.data(), bound.sizes.data(),
                          bound.formats.data(), kBinary) == 0) {
    return Fail(nullptr);
  }
  in_flight_.push_back(visit);
}

void PostgresConnection::Await() {
  const std::vector<const Visitor*> sent = std::exchange(in_flight_, {});
  if (!status_.ok() || sent.empty()) return;
  if (PQpipelineSync(handle()) == 0) return Fail(nullptr);
  for (const Visitor* visit : sent) {
    Receive(visit);
    if (!status_.ok()) return;
  }
  const Result end(PQgetResult(handle()), PQclear);
  if (PQresultStatus(end.get()) != PGRES_PIPELINE_SYNC) Fail(end.get());
}

void PostgresConnection::Receive(const Visitor* visit) {
  if (visit != nullptr) PQsetChunkedRowsMode(handle(), kRowsAtOnce);
  while (const Result result{PQgetResult(handle()), PQclear}) {
    const ExecStatusType kind = PQresultStatus(result.get());
    if (kind != PGRES_COMMAND_OK && kind != PGRES_TUPLES_OK && kind != PGRES_TUPLES_CHUNK) {
      return Fail(result.get());
    }
    for (int row = 0; visit != nullptr && row < PQntuples(result.get()); ++row) {
      Row cells(PQnfields(result.get()));
      for (int i = 0; i < std::ssize(cells); ++i) cells[i] = Cell(result.get(), row, i);
      (*visit)(std::move(cells));
    }
  }
}

Value PostgresConnection::Cell(const PGresult* result, int row, int column) {
  if (PQgetisnull(result, row, column) != 0) return {};
  const std::string_view bytes(PQgetvalue(result, row, column), PQgetlength(result, row, column));
  const auto bits = [&] {
    uint64_t number = 0;
    for (const unsigned char byte : bytes) number = number << 8 | byte;
    return number;
  };
  switch (PQftype(result, column)) {
    case kBool:
    case kInt8: return bits();
    case kInt4: return static_cast<int32_t>(bits());
    case kFloat8: return std::bit_cast<double>(bits());
    case kText: return std::string(bytes);
    case kBytea: return Blob{std::string(bytes)};
    default:
      status_.Update(absl::InternalError(absl::StrCat(
          "the store: the column ", PQfname(result, column), " needs a CAST to BIGINT or TEXT")));
      return {};
  }
}

void PostgresConnection::Fail(const PGresult* result) {
  const char* cause = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  std::string message =
      absl::StrCat("the store: ", cause != nullptr ? cause : PQerrorMessage(handle()));
  std::ranges::replace_if(message, absl::ascii_isspace, ' ');
  absl::RemoveExtraAsciiWhitespace(&message);
  status_.Update(IsTransient(PQresultErrorField(result, PG_DIAG_SQLSTATE))
                     ? absl::UnavailableError(message)
                     : absl::InternalError(message));
}

}  // namespace gradgate
