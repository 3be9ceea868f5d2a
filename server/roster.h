// Which workers are alive.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/database.h"

namespace gradgate {

// How long a silent worker keeps its jobs and its place on the roster. Workers call every second.
inline constexpr absl::Duration kLease = absl::Seconds(8);

void MarkAlive(Transaction& store, const v1::Worker& worker, absl::Time now);
void MarkGone(Transaction& store, const v1::Worker& worker);
// Also lets any worker take the reruns that were kept for one that has gone.
void ForgetSilentWorkers(Transaction& store, absl::Time now);

std::vector<v1::Worker> LiveWorkers(Transaction& store, const std::string& pool, absl::Time now);
// Of the live workers that have the pool and the labels of `like`.
std::set<std::string> OfferedDevices(Transaction& store, const v1::Worker& like, absl::Time now);

}  // namespace gradgate
