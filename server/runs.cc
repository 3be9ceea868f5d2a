#include "server/runs.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "proto/bundle.h"
#include "proto/limits.h"
#include "proto/status_macros.h"
#include "server/plan.h"
#include "server/roster.h"
#include "server/run_record.h"

namespace gradgate {
namespace {

// A page stays under the 4 MiB that a stock gRPC client accepts.
constexpr size_t kPageBytes = 2 << 20;
constexpr int kPageResults = 2000;
constexpr int kDefaultRunsListed = 20;
constexpr int kMaxRunsListed = 1000;

// Says which queued jobs no live worker can take, if any.
std::string WaitingFor(Transaction& store, const RunRecord& run, absl::Time now) {
  const std::set<std::string> offered = OfferedDevices(store, run.pool(), now);
  if (offered.empty()) return "waiting for a worker";
  for (const std::string device : {"cpu", "cuda"}) {
    if (!offered.contains(device) &&
        store.First("SELECT 1 FROM jobs WHERE run = $1 AND token = 0 AND device = $2 LIMIT 1",
                    {run.number(), device})) {
      return absl::StrCat("waiting for a worker with ", device);
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<v1::Run> SubmitRun(Transaction& store, const v1::SubmitRunRequest& request,
                                  absl::Time now) {
  RETURN_IF_ERROR(Validate(request.spec()));
  if (const auto earlier =
          store.First("SELECT number FROM runs WHERE request_id = $1", {request.request_id()})) {
    return RunRecord::Load(store, (*earlier)[0].Int()).summary();
  }
  for (const v1::Bundle::File& file : request.spec().bundle().files()) {
    for (const std::string& digest : file.chunks()) {
      if (!store.First("SELECT 1 FROM chunks WHERE digest = $1", {digest})) {
        return absl::InvalidArgumentError(absl::StrCat(file.path(), " has not been uploaded"));
      }
    }
  }
  return RunRecord::Create(store, request.spec(), request.request_id(), now).summary();
}

absl::StatusOr<v1::WatchRunResponse> ReadRun(Transaction& store, const v1::WatchRunRequest& request,
                                             absl::Time now) {
  ASSIGN_OR_RETURN(const RunRecord record, RunRecord::Find(store, request.run()));
  v1::WatchRunResponse response;
  v1::Run& run = *response.mutable_run() = record.summary();
  if (request.cursor() == 0) *run.mutable_spec() = record.Spec();
  if (record.running()) run.set_message(WaitingFor(store, record, now));

  int64_t cursor = std::max<int64_t>(0, request.cursor());
  for (size_t bytes = 0;
       cursor < record.results() && bytes < kPageBytes && run.results_size() < kPageResults;) {
    const auto row = store.First("SELECT result FROM results WHERE run = $1 AND position = $2",
                                 {record.number(), ++cursor});
    if (!row) return absl::DataLossError("the store has lost a result");
    bytes += (*row)[0].Bytes().size();
    *run.add_results() = store.Parse<v1::Result>((*row)[0]);
  }
  response.set_cursor(cursor);
  response.set_complete(!record.running() && cursor >= record.results());
  return response;
}

absl::StatusOr<v1::ListRunsResponse> ListRuns(Transaction& store,
                                              const v1::ListRunsRequest& request,
                                              absl::Time /*now*/) {
  const int limit =
      request.limit() > 0 ? std::min(request.limit(), kMaxRunsListed) : kDefaultRunsListed;
  v1::ListRunsResponse response;
  for (const Row& row :
       store.Run("SELECT number FROM runs WHERE action <> $1 ORDER BY number DESC LIMIT $2",
                 {v1::ACTION_LIST, limit})) {
    const RunRecord record = RunRecord::Load(store, row[0].Int());
    v1::Run& run = *response.add_runs() = record.summary();
    *run.mutable_spec() = record.Spec();
    run.mutable_spec()->clear_bundle();
  }
  return response;
}

absl::StatusOr<v1::Run> CancelRun(Transaction& store, const v1::CancelRunRequest& request,
                                  absl::Time now) {
  ASSIGN_OR_RETURN(RunRecord record, RunRecord::Find(store, request.run()));
  record.End(v1::STATE_CANCELLED, "cancelled", now);
  return record.summary();
}

absl::StatusOr<v1::ListWorkersResponse> ListWorkers(Transaction& store,
                                                    const v1::ListWorkersRequest& request,
                                                    absl::Time now) {
  v1::ListWorkersResponse response;
  for (v1::Worker& worker : LiveWorkers(store, request.pool(), now)) {
    *response.add_workers() = std::move(worker);
  }
  return response;
}

absl::StatusOr<v1::Chunk> PutChunk(Transaction& store, const v1::Chunk& chunk, absl::Time /*now*/) {
  if (chunk.content().size() > kChunkBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a chunk has at most ", kChunkBytes, " bytes"));
  }
  v1::Chunk stored;
  stored.set_digest(Digest(chunk.content()));
  store.Run("INSERT INTO chunks VALUES ($1, $2) ON CONFLICT DO NOTHING",
            {stored.digest(), Blob{chunk.content()}});
  return stored;
}

absl::StatusOr<v1::Chunk> GetChunk(Transaction& store, const v1::Chunk& request,
                                   absl::Time /*now*/) {
  const auto row = store.First("SELECT content FROM chunks WHERE digest = $1", {request.digest()});
  if (!row) return absl::NotFoundError(absl::StrCat("no chunk ", request.digest()));
  v1::Chunk chunk = request;
  chunk.set_content((*row)[0].Bytes());
  return chunk;
}

}  // namespace gradgate
