#include "proto/connection.h"

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/limits.h"

namespace gradgate {
namespace {

// Longer than any long poll or transaction.
constexpr std::chrono::seconds kCallDeadline(30);

}  // namespace

grpc::ChannelArguments Connection::ChannelArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Proxy variables would capture loopback traffic, token and all.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Reconnect well within a lease. The minimum is also how long a connection may take.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 3000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  return arguments;
}

Connection::Connection(const std::string& address, std::string token)
    : Connection(grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                           ChannelArguments()),
                 address, std::move(token)) {}

Connection::Connection(const std::shared_ptr<grpc::Channel>& channel, std::string address,
                       std::string token)
    : stub_(v1::Coordinator::NewStub(channel)),
      address_(std::move(address)),
      token_(std::move(token)) {}

void Connection::Prepare(grpc::ClientContext& context) const {
  context.AddMetadata("authorization", absl::StrCat("Bearer ", token_));
  context.set_deadline(std::chrono::system_clock::now() + kCallDeadline);
}

absl::Status Connection::Explain(const grpc::Status& status) const {
  switch (status.error_code()) {
    case grpc::StatusCode::UNAVAILABLE:
    case grpc::StatusCode::DEADLINE_EXCEEDED:
    case grpc::StatusCode::CANCELLED:
      return absl::UnavailableError(
          absl::StrCat("cannot reach the server at ", address_, ": ", status.error_message()));
    default: return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
  }
}

}  // namespace gradgate
