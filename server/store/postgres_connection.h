// One connection to PostgreSQL, in libpq's pipeline mode: statements are sent without waiting, and
// a round trip is made only when rows are needed. Not thread-safe.
#pragma once

#include <libpq-fe.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/store/database.h"

namespace gradgate {

// Once `status()` is an error, the connection is of no further use, and closing it rolls back.
class PostgresConnection final : public Transaction {
 public:
  // Connects, and runs the statements of `set_up`.
  PostgresConnection(const std::string& url, const char* set_up);

  PGconn* handle() const { return connection_.get(); }
  void set_now(absl::Time now) { now_ = now; }

  void Await() override;

 private:
  void Send(std::string_view sql, std::span<const Value> parameters, const Visitor* visit) override;
  // Reads all results of the oldest statement in flight.
  void Receive(const Visitor* visit);
  Value Cell(const PGresult* result, int row, int column);
  // Records the error of `result` or, if that is null, of the connection.
  void Fail(const PGresult* result);

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  // The name of each prepared statement, by its text.
  absl::flat_hash_map<std::string, std::string> prepared_;
  std::vector<const Visitor*> in_flight_;
};

}  // namespace gradgate
