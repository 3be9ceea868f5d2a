#include "server/service.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/bundle.h"
#include "proto/status_macros.h"
#include "server/history.h"
#include "server/leases.h"
#include "server/runs.h"
#include "server/schedules.h"

namespace gradgate {
namespace {

using Access = Database::Access;

constexpr double kMaxWaitSeconds = 20;

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace

Service::Service(Database& database, const std::string& token)
    : database_(database),
      authorization_digest_(Digest(absl::StrCat("Bearer ", token))),
      janitor_(database),
      waitlist_([this] {
        const absl::Status status = janitor_.Tick(absl::Now());
        if (!status.ok()) std::cerr << "gradgate: " << status.message() << '\n';
      }) {}

Service::Reactor* Service::Poll(Context* context, double wait_seconds,
                                std::function<absl::StatusOr<bool>()> attempt) {
  Reactor* reactor = context->DefaultReactor();
  // Comparing digests leaks nothing of the token through timing.
  const auto header = context->client_metadata().find("authorization");
  if (header == context->client_metadata().end() ||
      Digest({header->second.data(), header->second.size()}) != authorization_digest_) {
    reactor->Finish({grpc::StatusCode::UNAUTHENTICATED,
                     "the server refused the token; use its GRADGATE_HOME, or set GRADGATE_TOKEN "
                     "to the content of the file `token` there"});
    return reactor;
  }
  const double patience = wait_seconds > 0 ? std::min(wait_seconds, kMaxWaitSeconds) : 0;
  waitlist_.Add(absl::Seconds(patience), [=, attempt = std::move(attempt)](bool last) {
    // A caller that has gone must not be leased a job.
    const absl::StatusOr<bool> done = context->IsCancelled() ? absl::CancelledError() : attempt();
    if (done.ok() && !*done && !last) return false;
    reactor->Finish(ToGrpc(done.status()));
    return true;
  });
  return reactor;
}

template <typename Request, typename Response>
absl::Status Service::Handle(Access access, Handler<Request, Response> handler,
                             const Request& request, Response& response) {
  ASSIGN_OR_RETURN(response, database_.Compute(access, [&](Transaction& store) {
    return handler(store, request, absl::Now());
  }));
  return absl::OkStatus();
}

template <typename Request, typename Response>
Service::Reactor* Service::Answer(Context* context, Access access,
                                  Handler<Request, Response> handler, const Request* request,
                                  Response* response) {
  return Poll(context, 0, [=, this]() -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(Handle(access, handler, *request, *response));
    if (access == Access::kWrite) waitlist_.Wake();
    return true;
  });
}

Service::Reactor* Service::SubmitRun(Context* context, const v1::SubmitRunRequest* request,
                                     v1::Run* response) {
  return Answer(context, Access::kWrite, gradgate::SubmitRun, request, response);
}

Service::Reactor* Service::ListRuns(Context* context, const v1::ListRunsRequest* request,
                                    v1::ListRunsResponse* response) {
  return Answer(context, Access::kRead, gradgate::ListRuns, request, response);
}

Service::Reactor* Service::CancelRun(Context* context, const v1::CancelRunRequest* request,
                                     v1::Run* response) {
  return Answer(context, Access::kWrite, gradgate::CancelRun, request, response);
}

Service::Reactor* Service::ListWorkers(Context* context, const v1::ListWorkersRequest* request,
                                       v1::ListWorkersResponse* response) {
  return Answer(context, Access::kRead, gradgate::ListWorkers, request, response);
}

Service::Reactor* Service::GetHistory(Context* context, const v1::HistoryRequest* request,
                                      v1::HistoryResponse* response) {
  return Answer(context, Access::kRead, gradgate::GetHistory, request, response);
}

Service::Reactor* Service::Accept(Context* context, const v1::AcceptRequest* request,
                                  v1::AcceptResponse* response) {
  return Answer(context, Access::kWrite, gradgate::Accept, request, response);
}

Service::Reactor* Service::SetMute(Context* context, const v1::MuteRequest* request,
                                   v1::Mutes* response) {
  return Answer(context, Access::kWrite, gradgate::SetMute, request, response);
}

Service::Reactor* Service::EditSchedules(Context* context, const v1::ScheduleRequest* request,
                                         v1::Schedules* response) {
  return Answer(context, Access::kWrite, gradgate::EditSchedules, request, response);
}

Service::Reactor* Service::PutChunk(Context* context, const v1::Chunk* request,
                                    v1::Chunk* response) {
  return Answer(context, Access::kWrite, gradgate::PutChunk, request, response);
}

Service::Reactor* Service::GetChunk(Context* context, const v1::Chunk* request,
                                    v1::Chunk* response) {
  return Answer(context, Access::kRead, gradgate::GetChunk, request, response);
}

Service::Reactor* Service::WatchRun(Context* context, const v1::WatchRunRequest* request,
                                    v1::WatchRunResponse* response) {
  return Poll(context, request->wait_seconds(), [=, this]() -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(Handle(Access::kRead, ReadRun, *request, *response));
    return response->complete() || !response->run().results().empty();
  });
}

Service::Reactor* Service::Work(Context* context, const v1::WorkRequest* request,
                                v1::WorkResponse* response) {
  return Poll(context, request->wait_seconds(),
              [=, this, rest = *request]() mutable -> absl::StatusOr<bool> {
                RETURN_IF_ERROR(Handle(Access::kWrite, gradgate::Work, rest, *response));
                if (!rest.reports().empty() || !rest.released().empty()) waitlist_.Wake();
                rest.clear_reports();
                rest.clear_released();
                return rest.want() == 0 || !response->leases().empty();
              });
}

}  // namespace gradgate
