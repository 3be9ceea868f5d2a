#include "server/api/service.h"

#include <algorithm>
#include <iostream>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/bundle.h"
#include "common/status_macros.h"
#include "common/steps.h"
#include "server/auth/tokens.h"
#include "server/queue/leases.h"
#include "server/queue/runs.h"
#include "server/regression/history.h"
#include "server/schedule/schedules.h"
#include "server/store/writers_lock.h"

namespace gradgate {
namespace {

using Access = Database::Access;

// The longest that a long poll is held open.
constexpr double kMaxWaitSeconds = 20;

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

absl::Duration MaxWait(double seconds) {
  return absl::Seconds(seconds > 0 ? std::min(seconds, kMaxWaitSeconds) : 0);
}

std::string TokenDigest(const grpc::CallbackServerContext& context) {
  const auto header = context.client_metadata().find("authorization");
  if (header == context.client_metadata().end()) return "";
  return Digest(absl::StripPrefix({header->second.data(), header->second.size()}, "Bearer "));
}

// Workers with the same key can take the same jobs.
std::string WaitKeyOf(const v1::Worker& worker) {
  return absl::StrJoin({worker.pool(), worker.torch_build(), absl::StrJoin(worker.devices(), " "),
                        LabelsText(worker.labels())},
                       "\n");
}

template <typename Handler, typename Request, typename Response>
TransactionBatcher::Call UnaryCall(Access access, Handler handler, const Request* request,
                                   Response* response) {
  return {.access = access,
          .batchable = false,
          .attempt = [=](Transaction& store, bool) -> absl::StatusOr<bool> {
            ASSIGN_OR_RETURN(*response, handler(store, *request, store.now()));
            return true;
          }};
}

v1::Role RoleFor(const v1::ScheduleRequest& request) {
  // A schedule outlasts its author's token, and may use the server's own git credentials.
  if (request.has_add() || request.has_remove()) return v1::ROLE_ADMIN;
  return request.has_trigger() ? v1::ROLE_SUBMIT : v1::ROLE_READ;
}

}  // namespace

Service::Service(Database& database, const std::string& token)
    : database_(database),
      owner_digest_(Digest(token)),
      maintenance_(database),
      readers_(database, {}),
      writers_(database, {.retry_access = Access::kLease,
                          .tick = [this] { RunMaintenance(); },
                          .written = [this] { WakeAll(); }}) {
  database_.Listen([this] { WakeAll(); });
}

void Service::Close() {
  database_.Listen(nullptr);
  readers_.Close();
  writers_.Close();
}

void Service::WakeAll() {
  readers_.Wake();
  writers_.Wake();
}

void Service::RunMaintenance() {
  const absl::StatusOr<bool> acted = maintenance_.Tick(database_.Now());
  if (!acted.value_or(true)) return;
  const absl::Status& status = acted.status();
  if (std::exchange(last_maintenance_status_, status.code()) == status.code()) return;
  std::cerr << absl::StrCat("gradgate: ", status.ok() ? "the store works again" : status.message(),
                            "\n");
}

bool Service::MayRead(std::string_view token) const {
  return database_
      .Transact(Access::kRead,
                [&](Transaction& store) {
                  return Authorize(store, Digest(token), owner_digest_, v1::ROLE_READ);
                })
      .ok();
}

TransactionBatcher::Call Service::WithAuthorization(Context* context, Reactor* reactor,
                                                    v1::Role role, TransactionBatcher::Call call) {
  call.attempt = [this, role, digest = TokenDigest(*context), attempt = std::move(call.attempt)](
                     Transaction& store, bool retry) -> absl::StatusOr<bool> {
    // Each look-up is a round trip, and the calls of one transaction mostly have the same token. So
    // the last success is remembered for as long as the transaction's time stays the same.
    thread_local std::tuple<absl::Time, std::string, v1::Role> authorized;
    if (const std::tuple asking(store.now(), digest, role); asking != authorized) {
      RETURN_IF_ERROR(Authorize(store, digest, owner_digest_, role));
      authorized = asking;
    }
    return attempt(store, retry);
  };
  call.finish = [reactor, also = std::move(call.finish)](const absl::Status& status) {
    if (also) also(status);
    reactor->Finish(ToGrpc(status));
  };
  call.cancelled = [context] { return context->IsCancelled(); };
  return call;
}

Service::Reactor* Service::Start(Context* context, v1::Role role, TransactionBatcher::Call call) {
  Reactor* reactor = context->DefaultReactor();
  TransactionBatcher& list = call.access == Access::kRead ? readers_ : writers_;
  list.Add(WithAuthorization(context, reactor, role, std::move(call)));
  return reactor;
}

template <typename Request, typename Response>
Service::Reactor* Service::Answer(Context* context, v1::Role role,
                                  Handler<Request, Response> handler, const Request* request,
                                  Response* response) {
  const bool reads = role == v1::ROLE_READ || role == v1::ROLE_WORKER;
  return Start(context, role,
               UnaryCall(reads ? Access::kRead : Access::kWrite, handler, request, response));
}

Service::Reactor* Service::SubmitRun(Context* context, const v1::SubmitRunRequest* request,
                                     v1::Run* response) {
  Reactor* reactor = context->DefaultReactor();
  TransactionBatcher::Call call =
      WithAuthorization(context, reactor, v1::ROLE_SUBMIT,
                        UnaryCall(Access::kWrite, gradgate::SubmitRun, request, response));
  // The submitter must wait for the flush to disk, but a worker can start before it. So a
  // submission with a request id, which is safe to repeat, is made twice: first without a flush,
  // then with one.
  if (!request->request_id().empty()) {
    const TransactionBatcher::Call durable = call;
    call.access = Access::kLease;
    call.attempt = [durable](Transaction& store, bool retry) {
      db::LockOutWriters(store);
      return durable.attempt(store, retry);
    };
    call.finish = [durable, this](const absl::Status& status) {
      if (!status.ok()) return durable.finish(status);
      writers_.Wake();
      writers_.Add(durable);
    };
  }
  writers_.Add(std::move(call));
  return reactor;
}

Service::Reactor* Service::ListRuns(Context* context, const v1::ListRunsRequest* request,
                                    v1::ListRunsResponse* response) {
  return Answer(context, v1::ROLE_READ, gradgate::ListRuns, request, response);
}

Service::Reactor* Service::CancelRun(Context* context, const v1::CancelRunRequest* request,
                                     v1::Run* response) {
  return Answer(context, v1::ROLE_SUBMIT, gradgate::CancelRun, request, response);
}

Service::Reactor* Service::ListWorkers(Context* context, const v1::ListWorkersRequest* request,
                                       v1::ListWorkersResponse* response) {
  return Answer(context, v1::ROLE_READ, gradgate::ListWorkers, request, response);
}

Service::Reactor* Service::GetHistory(Context* context, const v1::HistoryRequest* request,
                                      v1::HistoryResponse* response) {
  return Answer(context, v1::ROLE_READ, gradgate::GetHistory, request, response);
}

Service::Reactor* Service::Accept(Context* context, const v1::AcceptRequest* request,
                                  v1::AcceptResponse* response) {
  return Answer(context, v1::ROLE_SUBMIT, gradgate::Accept, request, response);
}

Service::Reactor* Service::SetMute(Context* context, const v1::MuteRequest* request,
                                   v1::Mutes* response) {
  return Answer(context, request->subjects().empty() ? v1::ROLE_READ : v1::ROLE_SUBMIT,
                gradgate::SetMute, request, response);
}

Service::Reactor* Service::EditSchedules(Context* context, const v1::ScheduleRequest* request,
                                         v1::Schedules* response) {
  return Answer(context, RoleFor(*request), gradgate::EditSchedules, request, response);
}

Service::Reactor* Service::PutChunk(Context* context, const v1::Chunk* request,
                                    v1::Chunk* response) {
  return Answer(context, v1::ROLE_SUBMIT, gradgate::PutChunk, request, response);
}

Service::Reactor* Service::GetChunk(Context* context, const v1::Chunk* request,
                                    v1::Chunk* response) {
  return Answer(context, v1::ROLE_WORKER, gradgate::GetChunk, request, response);
}

Service::Reactor* Service::EditTokens(Context* context, const v1::TokenRequest* request,
                                      v1::Tokens* response) {
  return Answer(context, v1::ROLE_ADMIN, gradgate::EditTokens, request, response);
}

Service::Reactor* Service::WatchRun(Context* context, const v1::WatchRunRequest* request,
                                    v1::WatchRunResponse* response) {
  return Start(context, v1::ROLE_READ,
               {.attempt = [=](Transaction& store, bool) -> absl::StatusOr<bool> {
                  ASSIGN_OR_RETURN(*response, ReadRun(store, *request, store.now()));
                  return response->complete() || !response->run().results().empty();
                },
                .max_wait = MaxWait(request->wait_seconds()),
                .wait_key = absl::StrCat(request->cursor(), " ", request->run())});
}

Service::Reactor* Service::Work(Context* context, const v1::WorkRequest* request,
                                v1::WorkResponse* response) {
  const LeaseHolder holder = LeaseHolder::Of(TokenDigest(*context), request->worker());
  return Start(context, v1::ROLE_WORKER,
               {.access = AccessFor(*request),
                .attempt = [=](Transaction& store, bool retry) -> absl::StatusOr<bool> {
                  if (retry) {
                    LeaseJobs(holder, store, *request, store.now(), *response);
                  } else {
                    ASSIGN_OR_RETURN(*response, WorkAs(holder, store, *request, store.now()));
                  }
                  return request->want() <= 0 || request->leaving() || !response->leases().empty();
                },
                .max_wait = MaxWait(request->wait_seconds()),
                .wait_key = WaitKeyOf(request->worker())});
}

Service::Reactor* Service::Attend(Context* context, const v1::Worker* request,
                                  v1::Worker* /*response*/) {
  const LeaseHolder holder = LeaseHolder::Of(TokenDigest(*context), *request);
  const auto authorized = std::make_shared<bool>(false);
  const TransactionBatcher::Call disconnect = {.access = Access::kWrite,
                                               .attempt =
                                                   [=, this](Transaction& store, bool) {
                                                     maintenance_.OnDisconnect(store, holder,
                                                                               store.now());
                                                     return true;
                                                   },
                                               .finish = [](const absl::Status&) {}};
  return Start(context, v1::ROLE_WORKER,
               {.attempt =
                    [=](Transaction&, bool) {
                      *authorized = true;
                      return false;
                    },
                .finish =
                    [=, this](const absl::Status& status) {
                      if (*authorized && absl::IsCancelled(status)) writers_.Add(disconnect);
                    },
                .max_wait = absl::InfiniteDuration()});
}

}  // namespace gradgate
