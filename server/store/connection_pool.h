// Connections that no thread is using. Thread-safe.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace gradgate {

template <typename Link>
class Pool {
 public:
  // Null if there is none.
  std::unique_ptr<Link> Take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<Link> link = std::move(idle_.back());
    idle_.pop_back();
    return link;
  }

  void Return(std::unique_ptr<Link> link) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(link));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Link>> idle_;
};

}  // namespace gradgate
