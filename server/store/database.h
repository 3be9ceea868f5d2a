// What the coordinator needs of an SQL engine. Statements use `$1` parameters, and only what SQLite
// and PostgreSQL share; but a SELECT may end with FOR UPDATE SKIP LOCKED.
//
// All statements are in this folder. Other code opens a transaction, and passes it to the typed
// functions of the namespace `db`.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "google/protobuf/message_lite.h"

namespace gradgate {

struct Blob {
  std::string bytes;
};

// A parameter, or a cell of a row. A cell of another type, NULL included, reads as zero or empty.
// A NaN becomes NULL, because SQLite cannot store it. A NUL in text becomes U+FFFD, because
// PostgreSQL cannot.
class Value {
 public:
  using Storage = std::variant<std::monostate, int64_t, double, std::string, Blob>;

  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): parameters are written as a plain list.
  template <typename T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Value(T number) : storage_(static_cast<int64_t>(number)) {}
  Value(double number) : storage_(std::isnan(number) ? Storage() : number) {}
  Value(absl::Time time) : storage_(absl::ToUnixMicros(time)) {}
  Value(std::string text);
  Value(Blob blob) : storage_(std::move(blob)) {}
  Value(const google::protobuf::MessageLite& message)
      : storage_(Blob{message.SerializeAsString()}) {}
  // NOLINTEND(google-explicit-constructor)

  const Storage& storage() const { return storage_; }
  int64_t Int() const { return Get<int64_t>(); }
  template <typename Enum>
  Enum As() const {
    return static_cast<Enum>(Int());
  }
  absl::Time Time() const { return absl::FromUnixMicros(Int()); }
  double Real() const { return Get<double>(); }
  const std::string& Text() const { return Get<std::string>(); }
  const std::string& Bytes() const { return Get<Blob>().bytes; }

 private:
  template <typename T>
  const T& Get() const {
    static const T kEmpty{};
    const T* held = std::get_if<T>(&storage_);
    return held ? *held : kEmpty;
  }

  Storage storage_;
};

using Row = std::vector<Value>;

// Makes `text` fit an indexed column. If it is too long for PostgreSQL's indexes, returns its start
// and its digest.
std::string Indexable(std::string text);

// After a statement fails, the rest do nothing and return no rows, and the transaction is rolled
// back with that first error. So callers need not check each one. Not thread-safe.
class Transaction {
 public:
  using Visitor = std::function<void(Row)>;

  virtual ~Transaction() = default;

  // A statement that returns no rows is not waited for. A parameter keeps its type between calls.
  std::vector<Row> Run(std::string_view sql, std::initializer_list<Value> parameters);
  std::optional<Row> First(std::string_view sql, std::initializer_list<Value> parameters);

  // What `convert` makes of each row. It may use this transaction.
  template <typename Convert>
  auto Map(std::string_view sql, std::initializer_list<Value> parameters, Convert convert) {
    const std::vector<Row> rows = Run(sql, parameters);
    std::vector<std::invoke_result_t<Convert, const Row&>> converted;
    converted.reserve(rows.size());
    for (const Row& row : rows) converted.push_back(convert(row));
    return converted;
  }

  // The message in the first cell of each row.
  template <typename Message>
  std::vector<Message> Messages(std::string_view sql, std::initializer_list<Value> parameters) {
    return Map(sql, parameters, [this](const Row& row) { return Parse<Message>(row[0]); });
  }

  // Runs the statement once for each row of parameters, in one round trip.
  std::vector<Row> RunEach(std::string_view sql, std::span<const Row> parameters);

  // Each row has a value for every column.
  void Insert(std::string_view table, std::span<const Row> rows);

  // For more rows than fit in memory. `visit` must not use this transaction.
  void Scan(std::string_view sql, const Visitor& visit);

  template <typename Message>
  Message Parse(const Value& cell) {
    Message message;
    if (!message.ParseFromString(cell.Bytes())) {
      status_.Update(absl::DataLossError("the store holds a damaged record"));
    }
    return message;
  }

  // When it began, by the database's clock, which all coordinators share.
  absl::Time now() const { return now_; }
  const absl::Status& status() const { return status_; }

 protected:
  // Starts a statement. `visit`, which may be null, gets its rows by the end of the next Await.
  virtual void Send(std::string_view sql, std::span<const Value> parameters,
                    const Visitor* visit) = 0;
  virtual void Await() {}

  absl::Status status_;
  absl::Time now_;
};

// Thread-safe. Several processes may share one database. While it cannot be reached or its disk is
// full, transactions fail with Unavailable.
class Database {
 public:
  enum class Access {
    // Sees a snapshot, and blocks no writer.
    kRead,
    // Changes only leases and the list of workers. It may run at the same time as other writers, so
    // it locks the rows that it picks. It is not flushed: a lost lease only makes a job run again.
    kLease,
    // One at a time across all processes, and durable when it returns.
    kWrite,
  };

  virtual ~Database() = default;

  // Runs `body` atomically.
  virtual absl::Status Transact(Access access,
                                const std::function<absl::Status(Transaction&)>& body) = 0;

  // The same, for a body that returns a StatusOr.
  template <typename Body>
  auto Compute(Access access, Body body) {
    std::invoke_result_t<Body, Transaction&> result;
    const absl::Status status = Transact(access, [&](Transaction& transaction) {
      result = body(transaction);
      return result.status();
    });
    if (!status.ok()) result = status;
    return result;
  }

  // The database's clock, outside a transaction.
  virtual absl::Time Now() const { return absl::Now(); }

  // Calls `changed`, on another thread, soon after another process has written, until this is
  // called again with null. It is a hint: some may be missed, and SQLite gives none.
  virtual void Listen(const std::function<void()>& /*changed*/) {}
};

}  // namespace gradgate
