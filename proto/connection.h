// A client's or a worker's line to the coordinator. Thread-safe and cheap to copy.
#pragma once

#include <grpcpp/grpcpp.h>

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

  // Connects lazily to HOST:PORT.
  Connection(const std::string& address, std::string token);
  Connection(const std::shared_ptr<grpc::Channel>& channel, std::string address, std::string token);

  // One attempt. The status is Unavailable if the coordinator cannot be reached or does not answer,
  // or if `stop` is requested.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request, const std::stop_token& stop = {}) const {
    grpc::ClientContext context;
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    Prepare(context);
    Response response;
    const grpc::Status status = ((*stub_).*method)(&context, request, &response);
    if (!status.ok()) return Explain(status);
    return response;
  }

 private:
  void Prepare(grpc::ClientContext& context) const;
  absl::Status Explain(const grpc::Status& status) const;

  std::shared_ptr<Stub> stub_;
  std::string address_;
  std::string token_;
};

}  // namespace gradgate
