// Which workers are alive.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate {

// How long a silent worker keeps its jobs and its place on the roster. Workers call every second.
inline constexpr absl::Duration kLease = absl::Seconds(8);

// A lease or a place on the roster is written again only when this much of it has passed.
inline constexpr absl::Duration kRenewal = absl::Seconds(1);

// A worker together with the access token that it calls with, so that no other token can act in
// its name.
struct Holder {
  static Holder Of(const std::string& token_digest, const v1::Worker& worker);
  std::string worker() const { return name.substr(name.find(' ') + 1); }

  std::string name;
};

absl::Status Validate(const v1::Worker& worker);

void MarkAlive(Transaction& store, const Holder& holder, const v1::Worker& worker, absl::Time now);
void MarkSilentSince(Transaction& store, const Holder& holder, absl::Time time);
void MarkGone(Transaction& store, const Holder& holder);
// Also lets any worker take the reruns that were kept for one that has gone.
void ForgetSilentWorkers(Transaction& store, absl::Time now);

std::vector<v1::Worker> LiveWorkers(Transaction& store, const std::string& pool, absl::Time now);
// Of the live workers that have the pool of `like` and suit its labels.
std::set<std::string> OfferedDevices(Transaction& store, const v1::Worker& like, absl::Time now);

}  // namespace gradgate
