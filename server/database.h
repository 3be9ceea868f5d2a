// What the coordinator needs of an SQL engine. Statements use `$1` parameters and no dialect.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message_lite.h"

namespace gradgate {

struct Blob {
  std::string bytes;
};

// A parameter, or a cell of a row. A cell of another type, NULL included, reads as zero or empty.
class Value {
 public:
  using Storage = std::variant<std::monostate, int64_t, double, std::string, Blob>;

  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): parameters are written as a plain list.
  template <typename T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Value(T number) : storage_(static_cast<int64_t>(number)) {}
  Value(double number) : storage_(number) {}
  Value(std::string text) : storage_(std::move(text)) {}
  Value(Blob blob) : storage_(std::move(blob)) {}
  Value(const google::protobuf::MessageLite& message)
      : storage_(Blob{message.SerializeAsString()}) {}
  // NOLINTEND(google-explicit-constructor)

  const Storage& storage() const { return storage_; }
  int64_t Int() const { return Get<int64_t>(); }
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

// After a statement fails, the rest do nothing and return no rows, and the transaction is rolled
// back with that first error. So callers need not check each one.
class Transaction {
 public:
  virtual ~Transaction() = default;

  virtual std::vector<Row> Run(std::string_view sql, std::initializer_list<Value> parameters) = 0;

  std::optional<Row> First(std::string_view sql, std::initializer_list<Value> parameters) {
    std::vector<Row> rows = Run(sql, parameters);
    if (rows.empty()) return std::nullopt;
    return std::move(rows.front());
  }

  template <typename Message>
  Message Parse(const Value& cell) {
    Message message;
    if (!message.ParseFromString(cell.Bytes())) {
      status_.Update(absl::DataLossError("the store holds a damaged record"));
    }
    return message;
  }

  const absl::Status& status() const { return status_; }

 protected:
  absl::Status status_;
};

// Thread-safe. Several processes may share one database.
class Database {
 public:
  enum class Access { kRead, kWrite };

  virtual ~Database() = default;

  // Runs `body` atomically. When this returns OK, what it wrote is durable.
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
};

}  // namespace gradgate
