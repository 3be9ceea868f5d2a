// The gRPC face of the coordinator: checks the token, runs one transaction, converts its status.
#pragma once

#include <functional>
#include <string>

#include "proto/service.grpc.pb.h"
#include "server/database.h"
#include "server/janitor.h"
#include "server/waitlist.h"

namespace gradgate {

class Service final : public v1::Coordinator::CallbackService {
 public:
  Service(Database& database, const std::string& token);

  // Answers the parked calls, which a gRPC server would wait for when shutting down.
  void Close() { waitlist_.Close(); }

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

  // Repeats `attempt` until it returns true or an error, or `wait_seconds` pass.
  Reactor* Poll(Context* context, double wait_seconds,
                std::function<absl::StatusOr<bool>()> attempt);

  template <typename Request, typename Response>
  absl::Status Handle(Database::Access access, Handler<Request, Response> handler,
                      const Request& request, Response& response);

  // For a call that never waits.
  template <typename Request, typename Response>
  Reactor* Answer(Context* context, Database::Access access, Handler<Request, Response> handler,
                  const Request* request, Response* response);

  Database& database_;
  const std::string authorization_digest_;
  Janitor janitor_;
  Waitlist waitlist_;
};

}  // namespace gradgate
