// The coordinator's gRPC handlers. Each checks the token, runs one transaction and converts its
// status; the logic is in the other folders of server/. Thread-safe.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "proto/service.grpc.pb.h"
#include "server/api/transaction_batcher.h"
#include "server/queue/maintenance.h"
#include "server/store/database.h"

namespace gradgate {

class Service final : public v1::Coordinator::CallbackService {
 public:
  // `token` is the server's own.
  Service(Database& database, const std::string& token);
  ~Service() override { Close(); }

  // Answers the parked calls, which a gRPC server would wait for when shutting down.
  void Close();

  // Whether `token` has a role that may read. Blocks, and is false if the store cannot be reached.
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

  // Wraps `call` so that it requires `role`, and answers the RPC after the call's own `finish`.
  TransactionBatcher::Call WithAuthorization(Context* context, Reactor* reactor, v1::Role role,
                                             TransactionBatcher::Call call);
  // Wraps `call` in that way, and gives it to the batcher for its kind of transaction.
  Reactor* Start(Context* context, v1::Role role, TransactionBatcher::Call call);

  // For a call that is never parked. With the role `read` or `worker`, it gets a read transaction.
  template <typename Request, typename Response>
  Reactor* Answer(Context* context, v1::Role role, Handler<Request, Response> handler,
                  const Request* request, Response* response);

  void RunMaintenance();
  void WakeAll();

  Database& database_;
  const std::string owner_digest_;
  // Both belong to the thread of `writers_`.
  Maintenance maintenance_;
  absl::StatusCode last_maintenance_status_ = absl::StatusCode::kOk;
  // Two threads, so that no reader keeps a worker waiting.
  TransactionBatcher readers_;
  TransactionBatcher writers_;
};

}  // namespace gradgate
