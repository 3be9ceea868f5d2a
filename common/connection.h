// A client's or a worker's line to the coordinators. Thread-safe and cheap to copy.
#pragma once

#include <grpcpp/grpcpp.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "proto/service.grpc.pb.h"

namespace gradgate {

class Connection {
 public:
  using Stub = v1::Coordinator::Stub;

  // What any channel to the coordinator needs, in-process ones too.
  static grpc::ChannelArguments ChannelArguments();

  // Connects lazily to HOST:PORT, or to the first that answers of several with commas between them.
  // `authority` holds the certificates to trust, in PEM. Without it, loopback is reached in clear,
  // and any other host by TLS with the system's authorities.
  Connection(const std::string& addresses, const std::string& token,
             const std::string& authority = "");
  Connection(const std::shared_ptr<grpc::Channel>& channel, std::string address,
             const std::string& token);

  // Why the addresses are of no use, if so. Every call then fails with this.
  const absl::Status& status() const;

  // Tries each coordinator once, starting with the last that answered. The status is Unavailable
  // if none can be reached or can reach the store, or if `stop` is requested.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request, const std::stop_token& stop = {}) const {
    Response response;
    absl::Status status = Try(request.ByteSizeLong(), /*endless=*/false, stop,
                              [&](Stub& stub, grpc::ClientContext& context) {
                                return (stub.*method)(&context, request, &response);
                              });
    if (!status.ok()) return status;
    return response;
  }

  // Returns when the connection is lost, or `stop` is requested.
  absl::Status Attend(const v1::Worker& worker, const std::stop_token& stop) const;

 private:
  struct Shared;

  absl::Status Try(size_t request_bytes, bool endless, const std::stop_token& stop,
                   const std::function<grpc::Status(Stub&, grpc::ClientContext&)>& call) const;

  std::shared_ptr<Shared> shared_;
};

}  // namespace gradgate
