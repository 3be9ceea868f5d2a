#include "server/queue/runs.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/bundle.h"
#include "common/limits.h"
#include "common/status_macros.h"
#include "common/steps.h"
#include "server/queue/plan.h"
#include "server/queue/workers.h"
#include "server/queue/run_record.h"

namespace gradgate {
namespace {

// A page stays under the 4 MiB that a stock gRPC client accepts.
constexpr size_t kPageBytes = 2 << 20;
constexpr int kPageResults = 2000;
constexpr int kResultsReadAtOnce = 200;
constexpr int kDefaultRunsListed = 20;
constexpr int kMaxRunsListed = 1000;
// Uploading a chunk again keeps it from being pruned. Within this time that is not worth a write.
constexpr absl::Duration kFreshUpload = absl::Hours(1);

// Says which queued jobs no live worker can take, if any.
std::string WaitingFor(Transaction& store, const RunRecord& run, absl::Time now) {
  const std::set<std::string> offered = OfferedDevices(store, run.needs(), now);
  const std::string labels = LabelsText(run.needs().labels());
  if (offered.empty())
    return absl::StrCat("waiting for a worker", labels.empty() ? "" : " with ", labels);
  for (const std::string device : {"cpu", "cuda"}) {
    if (!offered.contains(device) &&
        store.First("SELECT 1 FROM jobs WHERE run = $1 AND token = 0 AND device = $2 LIMIT 1",
                    {run.number(), device})) {
      return absl::StrCat("waiting for a worker with ", device);
    }
  }
  return "";
}

// Where the files were read, and the labels, may differ between two tries of one submission.
bool SameRequest(v1::RunSpec first, v1::RunSpec second) {
  for (v1::RunSpec* spec : {&first, &second}) {
    spec->mutable_bundle()->clear_origin();
    spec->clear_labels();
  }
  return google::protobuf::util::MessageDifferencer::Equals(first, second);
}

// Moves the result's comparisons to where clients find them.
void AddToPage(v1::Result result, v1::Run& page) {
  page.mutable_comparisons()->MergeFrom(result.comparisons());
  result.clear_comparisons();
  if (result.baseline_verdict() != v1::VERDICT_UNSPECIFIED &&
      result.baseline_verdict() != result.verdict()) {
    v1::VerdictChange& change = *page.add_verdict_changes();
    change.set_result(result.id());
    change.set_subject(result.subject());
    change.set_before(result.baseline_verdict());
    change.set_after(result.verdict());
  }
  *page.add_results() = std::move(result);
}

}  // namespace

absl::StatusOr<v1::Run> SubmitRun(Transaction& store, const v1::SubmitRunRequest& request,
                                  absl::Time now) {
  RETURN_IF_ERROR(Validate(request.spec()));
  const std::string request_id = Indexable(request.request_id());
  if (const auto row = store.First("SELECT number FROM runs WHERE request_id = $1", {request_id})) {
    const RunRecord earlier = RunRecord::Load(store, (*row)[0].Int());
    // A write, so that the first try is on disk too by the time that this one is answered.
    store.Run("UPDATE runs SET used = used + 1 WHERE number = $1", {earlier.number()});
    if (SameRequest(earlier.Spec(), request.spec())) return earlier.summary();
    return absl::InvalidArgumentError(absl::StrCat("the request id '", request_id,
                                                   "' was used for run ", earlier.summary().id(),
                                                   ", which has other subjects, options or files"));
  }
  ASSIGN_OR_RETURN(const RunRecord run,
                   RunRecord::Create(store, request.spec(), {.request_id = request_id}, now));
  return run.summary();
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
    const std::vector<Row> rows = store.Run(
        "SELECT result FROM results WHERE run = $1 AND position > $2 ORDER BY position LIMIT $3",
        {record.number(), cursor, kResultsReadAtOnce});
    if (rows.empty()) return absl::DataLossError("the store has lost a result");
    for (auto row = rows.begin(); row != rows.end() && bytes < kPageBytes; ++row, ++cursor) {
      bytes += (*row)[0].Bytes().size();
      AddToPage(store.Parse<v1::Result>((*row)[0]), run);
    }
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
    run.mutable_spec()->clear_steps();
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

absl::StatusOr<v1::Chunk> PutChunk(Transaction& store, const v1::Chunk& chunk, absl::Time now) {
  if (chunk.content().size() > kChunkBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a chunk has at most ", kChunkBytes, " bytes"));
  }
  v1::Chunk stored;
  stored.set_digest(Digest(chunk.content()));
  store.Run(
      "INSERT INTO chunks VALUES ($1, $2, $3) ON CONFLICT (digest) DO UPDATE SET uploaded = $2 "
      "WHERE chunks.uploaded < $4",
      {stored.digest(), absl::ToUnixMicros(now), Blob{chunk.content()},
       absl::ToUnixMicros(now - kFreshUpload)});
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
