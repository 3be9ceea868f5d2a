// Which run goes next, and which of its jobs.
//
// A free slot goes to the run that has had the least slot time lately, counting a second less by
// the factor e for each minute that has passed. A schedule's run gets only the slots that no other
// can use. Within a run, the jobs that took longest last time go first, so that none is left to
// finish alone.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate {

// Calls `take` with the number and the id of each run that the worker may serve, most deserving
// first, until it returns true.
void OfferRuns(Transaction& store, const v1::WorkRequest& request,
               const std::function<bool(int64_t, const std::string&)>& take);

void Charge(Transaction& store, int64_t run, double slot_seconds, absl::Time now);

// How many milliseconds each job last took, or 0 if that was short or is not known.
std::vector<int64_t> CostsOf(Transaction& store, v1::Action action, std::span<const v1::Job> jobs);

// `expected` is what CostsOf said.
void RecordCost(Transaction& store, v1::Action action, const v1::Job& job, int64_t expected,
                double seconds, absl::Time now);

void ForgetStaleCosts(Transaction& store, absl::Time now);

}  // namespace gradgate
