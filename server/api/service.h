// The gRPC face of the coordinator: checks the token, runs one transaction, converts its status.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "proto/service.grpc.pb.h"
#include "server/store/database.h"
#include "server/queue/maintenance.h"
#include "server/api/transaction_batcher.h"

namespace gradgate {

class Service final : public v1::Coordinator::CallbackService {
 public:
  // `token` is the owner's.
  Service(Database& database, const std::string& token);
  ~Service() override { Close(); }

  // Answers the parked calls, which a gRPC server would wait for when shutting down.
  void Close();

  // Waits for the store, and is false if that cannot be reached.
  bool MayRead(std::string_view token) const;

 private:
  using Context = grpc::CallbackServerContext;
  using Reactor = grpc::ServerUnaryReactor;
  template <typename Request, typename Response>
  using Handler = absl::StatusOr<Response> (*)(Transaction&, const Request&, absl::Time);

  Reactor* SubmitRun(Context*, const v1::SubmitRunRequest*, v1::Run*) override;
  Reactor* WatchRun(Context*, const v1::WatchRunRequest*, v1::WatchRunResponse*) override;
  Reactor* ListRuns(Context*, const v1::ListRunsRequest*, v1::ListRunsResponse*) override;
  Reactor* CancelRun(Context*, const v1::CancelRunRequest*, v1::Run*) override;
  Reactor* ListWorkers(Context*, const v1::ListWorkersRequest*, v1::ListWorkersResponse*) override;
  Reactor* GetHistory(Context*, const v1::HistoryRequest*, v1::HistoryResponse*) override;
  Reactor* Accept(Context*, const v1::AcceptRequest*, v1::AcceptResponse*) override;
  Reactor* SetMute(Context*, const v1::MuteRequest*, v1::Mutes*) override;
  Reactor* EditSchedules(Context*, const v1::ScheduleRequest*, v1::Schedules*) override;
  Reactor* PutChunk(Context*, const v1::Chunk*, v1::Chunk*) override;
  Reactor* GetChunk(Context*, const v1::Chunk*, v1::Chunk*) override;
  Reactor* Work(Context*, const v1::WorkRequest*, v1::WorkResponse*) override;
  Reactor* Attend(Context*, const v1::Worker*, v1::Worker*) override;
  Reactor* EditTokens(Context*, const v1::TokenRequest*, v1::Tokens*) override;

  // `call`, for a caller that must have `role`, and is answered after its `finish`, if it has one.
  Waitlist::Call Guarded(Context* context, Reactor* reactor, v1::Role role, Waitlist::Call call);
  // Queues that.
  Reactor* Start(Context* context, v1::Role role, Waitlist::Call call);

  // For a call that never waits. The role `read` changes nothing, and nor does `worker` here.
  template <typename Request, typename Response>
  Reactor* Answer(Context* context, v1::Role role, Handler<Request, Response> handler,
                  const Request* request, Response* response);

  void Tidy();
  void WakeAll();

  Database& database_;
  const std::string owner_digest_;
  // Both belong to the thread of `writers_`.
  Janitor janitor_;
  absl::StatusCode last_tidied_ = absl::StatusCode::kOk;
  // Two threads, so that no reader keeps a worker waiting.
  Waitlist readers_;
  Waitlist writers_;
};

}  // namespace gradgate
