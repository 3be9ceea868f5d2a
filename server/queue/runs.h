// What clients ask of the coordinator. Each function is the body of one transaction.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate {

absl::StatusOr<v1::Run> SubmitRun(Transaction& store, const v1::SubmitRunRequest& request,
                                  absl::Time now);
absl::StatusOr<v1::WatchRunResponse> ReadRun(Transaction& store, const v1::WatchRunRequest& request,
                                             absl::Time now);
absl::StatusOr<v1::ListRunsResponse> ListRuns(Transaction& store,
                                              const v1::ListRunsRequest& request, absl::Time now);
absl::StatusOr<v1::Run> CancelRun(Transaction& store, const v1::CancelRunRequest& request,
                                  absl::Time now);
absl::StatusOr<v1::ListWorkersResponse> ListWorkers(Transaction& store,
                                                    const v1::ListWorkersRequest& request,
                                                    absl::Time now);
absl::StatusOr<v1::Chunk> PutChunk(Transaction& store, const v1::Chunk& chunk, absl::Time now);
absl::StatusOr<v1::Chunk> GetChunk(Transaction& store, const v1::Chunk& request, absl::Time now);

}  // namespace gradgate
