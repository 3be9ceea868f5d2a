// Shows other processes on this host that a private pool's command still exists, even while it is
// suspended and so renews no lease. The kernel ends a claim when its process dies. Thread-safe.
#pragma once

#include <string>

namespace gradgate {

class PoolClaim {
 public:
  explicit PoolClaim(const std::string& pool);
  PoolClaim(const PoolClaim&) = delete;
  PoolClaim& operator=(const PoolClaim&) = delete;
  ~PoolClaim();

  // Whether another process had claimed the pool already.
  bool refused() const { return refused_; }

 private:
  const int socket_;
  bool refused_ = false;
};

inline bool PoolIsClaimed(const std::string& pool) { return PoolClaim(pool).refused(); }

}  // namespace gradgate
