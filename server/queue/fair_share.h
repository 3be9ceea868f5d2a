// Which run goes next, and which of its jobs.
//
// A free slot goes to the run with the smallest share, which measures its recent slot time:
//
//   share = log(sum over its jobs of seconds * exp(when / 1 minute))
//
// So slot time loses weight by the factor e each minute. All runs lose weight alike, so no stored
// share has to be updated as time passes. A schedule's run gets only the slots that no other run
// can use. Within a run, the jobs that took longest last time go first, so that no long job is left
// running alone at the end. Every function works within the caller's transaction.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate {

// Calls `take` with the number and the id of each run that the worker may serve, in that order,
// until it returns true. The run that the slot prefers comes first, after only those that have had
// no slot time yet.
void OfferRuns(Transaction& store, const v1::WorkRequest& request,
               const std::function<bool(int64_t, const std::string&)>& take);

void ChargeSlotTime(Transaction& store, int64_t run, double slot_seconds, absl::Time now);

// How many milliseconds each job last took, or 0 if that was short or is not known.
std::vector<int64_t> CostsOf(Transaction& store, v1::Action action, std::span<const v1::Job> jobs);

// `expected` is what CostsOf returned for the job.
void RecordCost(Transaction& store, v1::Action action, const v1::Job& job, int64_t expected,
                double seconds, absl::Time now);

}  // namespace gradgate
