// A client's or a worker's connection to the coordinators. Thread-safe and cheap to copy.
//
// This header does not include gRPC's, which are slow to compile.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "proto/service.pb.h"

namespace grpc {
class Channel;
class ChannelArguments;
}  // namespace grpc

namespace gradgate {

class Connection {
 public:
  // The settings for any channel to the coordinator, including an in-process one.
  static grpc::ChannelArguments ChannelArguments();

  // Connects lazily to HOST:PORT, or to the first that answers in a comma-separated list.
  // `authority` holds the certificates to trust, in PEM. Without it, loopback is reached without
  // TLS, and any other host by TLS with the system's certificate authorities.
  Connection(const std::string& addresses, const std::string& token,
             const std::string& authority = "");
  Connection(const std::shared_ptr<grpc::Channel>& channel, std::string address,
             const std::string& token);

  // An error if the addresses are malformed. Every call then fails with it.
  const absl::Status& status() const;

  // The calls of proto/service.proto. Each tries every coordinator once, starting with the last
  // that answered. The status is Unavailable if none can be reached or can reach the store, or if
  // `stop` is requested.
  using Stop = std::stop_token;
  absl::StatusOr<v1::Run> SubmitRun(const v1::SubmitRunRequest& request,
                                    const Stop& stop = {}) const;
  absl::StatusOr<v1::WatchRunResponse> WatchRun(const v1::WatchRunRequest& request,
                                                const Stop& stop = {}) const;
  absl::StatusOr<v1::ListRunsResponse> ListRuns(const v1::ListRunsRequest& request,
                                                const Stop& stop = {}) const;
  absl::StatusOr<v1::Run> CancelRun(const v1::CancelRunRequest& request,
                                    const Stop& stop = {}) const;
  absl::StatusOr<v1::ListWorkersResponse> ListWorkers(const v1::ListWorkersRequest& request,
                                                      const Stop& stop = {}) const;
  absl::StatusOr<v1::HistoryResponse> GetHistory(const v1::HistoryRequest& request,
                                                 const Stop& stop = {}) const;
  absl::StatusOr<v1::AcceptResponse> Accept(const v1::AcceptRequest& request,
                                            const Stop& stop = {}) const;
  absl::StatusOr<v1::Mutes> SetMute(const v1::MuteRequest& request, const Stop& stop = {}) const;
  absl::StatusOr<v1::Schedules> EditSchedules(const v1::ScheduleRequest& request,
                                              const Stop& stop = {}) const;
  absl::StatusOr<v1::Chunk> PutChunk(const v1::Chunk& request, const Stop& stop = {}) const;
  absl::StatusOr<v1::Chunk> GetChunk(const v1::Chunk& request, const Stop& stop = {}) const;
  absl::StatusOr<v1::WorkResponse> Work(const v1::WorkRequest& request,
                                        const Stop& stop = {}) const;
  absl::StatusOr<v1::Tokens> EditTokens(const v1::TokenRequest& request,
                                        const Stop& stop = {}) const;
  // Has no deadline: returns when the connection is lost, or `stop` is requested.
  absl::Status Attend(const v1::Worker& worker, const Stop& stop) const;

 private:
  class Channels;

  std::shared_ptr<Channels> channels_;
};

}  // namespace gradgate
