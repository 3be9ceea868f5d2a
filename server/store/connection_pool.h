// Keeps open database connections that no thread is using. Thread-safe.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace gradgate {

template <typename Connection>
class ConnectionPool {
 public:
  // Null if there is none.
  std::unique_ptr<Connection> Take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<Connection> connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  void Return(std::unique_ptr<Connection> connection) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(connection));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace gradgate
