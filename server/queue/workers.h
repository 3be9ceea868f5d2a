// Which workers are alive. Every function works within the caller's transaction.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate {

// How long a worker that stops calling keeps its jobs and counts as alive. Workers call every
// second.
inline constexpr absl::Duration kLeaseDuration = absl::Seconds(8);

// To save writes, a lease or a worker's last-seen time is renewed at most this often.
inline constexpr absl::Duration kRenewalInterval = absl::Seconds(1);

// A worker together with the access token that it calls with, so that a caller with another token
// cannot use its leases.
struct LeaseHolder {
  static LeaseHolder Of(const std::string& token_digest, const v1::Worker& worker);
  // The worker's id.
  std::string worker() const { return name.substr(name.find(' ') + 1); }

  std::string name;
};

absl::Status Validate(const v1::Worker& worker);

void MarkAlive(Transaction& store, const LeaseHolder& holder, const v1::Worker& worker,
               absl::Time now);

// Also lets any worker take the reruns that were reserved for one that has gone.
void ForgetSilentWorkers(Transaction& store, absl::Time now);

std::vector<v1::Worker> LiveWorkers(Transaction& store, const std::string& pool, absl::Time now);

// The devices of the live workers that have the pool and the labels of `needs`.
std::set<std::string> OfferedDevices(Transaction& store, const v1::Worker& needs, absl::Time now);

}  // namespace gradgate
