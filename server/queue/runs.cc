#include "server/queue/runs.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/bundle.h"
#include "common/limits.h"
#include "common/status_macros.h"
#include "common/steps.h"
#include "server/queue/plan.h"
#include "server/queue/run_record.h"
#include "server/queue/workers.h"
#include "server/store/chunks.h"
#include "server/store/jobs.h"
#include "server/store/runs.h"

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
std::string WaitingFor(Transaction& store, const db::RunRow& run, absl::Time now) {
  const std::set<std::string> offered = OfferedDevices(store, run.needs, now);
  const std::string labels = LabelsText(run.needs.labels());
  if (offered.empty()) {
    return absl::StrCat("waiting for a worker", labels.empty() ? "" : " with ", labels);
  }
  for (const std::string device : {"cpu", "cuda"}) {
    if (!offered.contains(device) && db::HasQueuedJob(store, run.number, device)) {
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

// The store keeps comparisons inside their result. The API lists them in the run.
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
  const std::optional<db::RunRow> earlier = db::FindRunByRequestId(store, request_id);
  if (earlier && earlier->summary.state() == v1::STATE_CANCELLED) {
    db::ClearRequestId(store, earlier->number);
  } else if (earlier) {
    // The first try may not have been flushed. This write makes the commit flush both.
    db::TouchRun(store, earlier->number);
    if (SameRequest(db::LoadSpec(store, earlier->number), request.spec())) return earlier->summary;
    return absl::InvalidArgumentError(absl::StrCat("the request id '", request_id,
                                                   "' was used for run ", earlier->summary.id(),
                                                   ", which has other subjects, options or files"));
  }
  ASSIGN_OR_RETURN(const RunRecord run,
                   RunRecord::Create(store, request.spec(), {.request_id = request_id}, now));
  return run.summary();
}

absl::StatusOr<v1::WatchRunResponse> ReadRun(Transaction& store, const v1::WatchRunRequest& request,
                                             absl::Time now) {
  ASSIGN_OR_RETURN(const db::RunRow stored, db::FindRun(store, request.run()));
  v1::WatchRunResponse response;
  v1::Run& run = *response.mutable_run() = stored.summary;
  if (request.cursor() == 0) *run.mutable_spec() = db::LoadSpec(store, stored.number);
  if (stored.running()) run.set_message(WaitingFor(store, stored, now));

  int64_t cursor = std::max<int64_t>(0, request.cursor());
  size_t bytes = 0;
  const auto add = [&](v1::Result result, size_t size) {
    AddToPage(std::move(result), run);
    ++cursor;
    bytes += size;
    return bytes < kPageBytes;
  };
  while (cursor < stored.result_count() && bytes < kPageBytes &&
         run.results_size() < kPageResults) {
    if (!db::VisitResults(store, stored.number, cursor, kResultsReadAtOnce, add)) {
      return absl::DataLossError("the store has lost a result");
    }
  }
  response.set_cursor(cursor);
  response.set_complete(!stored.running() && cursor >= stored.result_count());
  return response;
}

absl::StatusOr<v1::ListRunsResponse> ListRuns(Transaction& store,
                                              const v1::ListRunsRequest& request,
                                              absl::Time /*now*/) {
  const int limit =
      request.limit() > 0 ? std::min(request.limit(), kMaxRunsListed) : kDefaultRunsListed;
  v1::ListRunsResponse response;
  for (db::RunRow& stored : db::LatestRuns(store, limit)) {
    v1::Run& run = *response.add_runs() = std::move(stored.summary);
    *run.mutable_spec() = db::LoadSpec(store, stored.number);
    run.mutable_spec()->clear_bundle();
    run.mutable_spec()->clear_steps();
  }
  return response;
}

absl::StatusOr<v1::Run> CancelRun(Transaction& store, const v1::CancelRunRequest& request,
                                  absl::Time now) {
  ASSIGN_OR_RETURN(db::RunRow stored, db::FindRun(store, request.run()));
  RunRecord record(store, std::move(stored));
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
  db::UpsertChunk(store, stored.digest(), chunk.content(), now, /*stale=*/now - kFreshUpload);
  return stored;
}

absl::StatusOr<v1::Chunk> GetChunk(Transaction& store, const v1::Chunk& request,
                                   absl::Time /*now*/) {
  std::optional<std::string> content = db::ChunkContent(store, request.digest());
  if (!content) return absl::NotFoundError(absl::StrCat("no chunk ", request.digest()));
  v1::Chunk chunk = request;
  chunk.set_content(*std::move(content));
  return chunk;
}

}  // namespace gradgate
