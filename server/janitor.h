// The coordinator's periodic work. Not thread-safe.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/database.h"

namespace gradgate {

class Janitor {
 public:
  explicit Janitor(Database& database) : database_(database) {}

  // Call often; it acts once a second.
  absl::Status Tick(absl::Time now);

 private:
  Database& database_;
  std::optional<absl::Time> last_round_;
  absl::Time awake_since_;
};

}  // namespace gradgate
