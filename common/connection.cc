#include "common/connection.h"

#include <grpcpp/grpcpp.h>
#include <openssl/crypto.h>

#include <atomic>
#include <chrono>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/endpoint.h"
#include "common/limits.h"
#include "common/status_macros.h"
#include "proto/service.grpc.pb.h"

namespace gradgate {
namespace {

using Stub = v1::Coordinator::Stub;

// Longer than any long poll or transaction.
constexpr std::chrono::seconds kCallDeadline(30);

// gRPC's threads outlive main, so OpenSSL must not tear itself down under them.
[[maybe_unused]] const int kOpenSslInitialized =
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);

struct Server {
  std::string address;
  std::unique_ptr<Stub> stub;
  bool tls = false;
};

bool Unanswered(const grpc::Status& status) {
  return status.error_code() == grpc::StatusCode::UNAVAILABLE ||
         status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED ||
         status.error_code() == grpc::StatusCode::CANCELLED;
}

// gRPC's message for a failed handshake does not say how to fix it.
std::string_view Advice(const Server& server, std::string_view cause) {
  const auto says = [&](const char* words) { return absl::StrContainsIgnoreCase(cause, words); };
  if (says("hostname verification") || says("is not in peer certificate")) {
    return " (its certificate is for other hosts; see `gradgate certs --host`)";
  }
  if (says("certificate verify failed")) {
    return " (set GRADGATE_CA to the ca.pem that signed its certificate, which must not have "
           "expired)";
  }
  if (says("wrong version number")) return " (it has no TLS; unset GRADGATE_CA)";
  if (!server.tls && (says("Socket closed") || says("reset by peer")) &&
      says("failed to connect")) {
    return " (if it has TLS, set GRADGATE_CA)";
  }
  return "";
}

std::string FailureText(const Server& server, const std::string& cause) {
  if (cause.starts_with("the store")) {
    return absl::StrCat("the server at ", server.address, " cannot use ", cause);
  }
  return absl::StrCat("cannot reach the server at ", server.address, ": ", cause,
                      Advice(server, cause));
}

}  // namespace

// One channel for each coordinator.
class Connection::Channels {
 public:
  explicit Channels(const std::string& token) : authorization_(absl::StrCat("Bearer ", token)) {}

  const absl::Status& status() const { return status_; }

  void Add(Server server) { servers_.push_back(std::move(server)); }

  void AddAll(const std::string& addresses, const std::string& authority) {
    for (const std::string_view address : absl::StrSplit(addresses, ',', absl::SkipWhitespace())) {
      status_.Update(Dial(address, authority));
    }
    if (servers_.empty()) status_.Update(Endpoint::Parse(addresses).status());
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request, const Stop& stop,
                                bool has_deadline = true) {
    Response response;
    RETURN_IF_ERROR(TryEach(request.ByteSizeLong(), has_deadline, stop,
                            [&](Stub& stub, grpc::ClientContext& context) {
                              return (stub.*method)(&context, request, &response);
                            }));
    return response;
  }

 private:
  absl::Status Dial(std::string_view address, const std::string& authority) {
    ASSIGN_OR_RETURN(const Endpoint endpoint, Endpoint::Parse(address));
    const bool tls = !authority.empty() || !endpoint.loopback();
    const auto credentials = tls ? grpc::SslCredentials({.pem_root_certs = authority})
                                 : grpc::InsecureChannelCredentials();
    Add({endpoint.Text(),
         v1::Coordinator::NewStub(grpc::CreateCustomChannel("dns:///" + endpoint.Text(),
                                                            credentials, ChannelArguments())),
         tls});
    return absl::OkStatus();
  }

  absl::Status TryEach(size_t request_bytes, bool has_deadline, const Stop& stop,
                       absl::FunctionRef<grpc::Status(Stub&, grpc::ClientContext&)> call) {
    RETURN_IF_ERROR(status_);
    if (request_bytes > kMaxMessageBytes) {
      return absl::InvalidArgumentError(absl::StrCat("the request takes ", request_bytes >> 20,
                                                     " MiB, and a message has at most ",
                                                     kMaxMessageBytes >> 20));
    }
    std::vector<std::string> failures;
    const size_t first = current_;
    for (size_t tried = 0; tried < servers_.size() && !stop.stop_requested(); ++tried) {
      const size_t index = (first + tried) % servers_.size();
      const Server& server = servers_[index];
      grpc::ClientContext context;
      const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
      context.AddMetadata("authorization", authorization_);
      if (has_deadline) context.set_deadline(std::chrono::system_clock::now() + kCallDeadline);
      const grpc::Status answer = call(*server.stub, context);
      if (!Unanswered(answer)) {
        if (tried > 0) current_ = index;
        return {static_cast<absl::StatusCode>(answer.error_code()), answer.error_message()};
      }
      failures.push_back(FailureText(server, answer.error_message()));
    }
    return absl::UnavailableError(stop.stop_requested() ? "interrupted"
                                                        : absl::StrJoin(failures, "; "));
  }

  const std::string authorization_;
  absl::Status status_;
  std::vector<Server> servers_;
  // The index of the last server that answered.
  std::atomic<size_t> current_ = 0;
};

grpc::ChannelArguments Connection::ChannelArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Proxy variables would capture loopback traffic, token and all.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Reconnect well within a lease. The minimum is also how long a connection may take.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 3000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 2000);
  // Detect an unresponsive coordinator early enough to renew leases through another.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 2000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 3000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

Connection::Connection(const std::string& addresses, const std::string& token,
                       const std::string& authority)
    : channels_(std::make_shared<Channels>(token)) {
  channels_->AddAll(addresses, authority);
}

Connection::Connection(const std::shared_ptr<grpc::Channel>& channel, std::string address,
                       const std::string& token)
    : channels_(std::make_shared<Channels>(token)) {
  channels_->Add({std::move(address), v1::Coordinator::NewStub(channel)});
}

const absl::Status& Connection::status() const { return channels_->status(); }

absl::StatusOr<v1::Run> Connection::SubmitRun(const v1::SubmitRunRequest& request,
                                              const Stop& stop) const {
  return channels_->Call(&Stub::SubmitRun, request, stop);
}

absl::StatusOr<v1::WatchRunResponse> Connection::WatchRun(const v1::WatchRunRequest& request,
                                                          const Stop& stop) const {
  return channels_->Call(&Stub::WatchRun, request, stop);
}

absl::StatusOr<v1::ListRunsResponse> Connection::ListRuns(const v1::ListRunsRequest& request,
                                                          const Stop& stop) const {
  return channels_->Call(&Stub::ListRuns, request, stop);
}

absl::StatusOr<v1::Run> Connection::CancelRun(const v1::CancelRunRequest& request,
                                              const Stop& stop) const {
  return channels_->Call(&Stub::CancelRun, request, stop);
}

absl::StatusOr<v1::ListWorkersResponse> Connection::ListWorkers(
    const v1::ListWorkersRequest& request, const Stop& stop) const {
  return channels_->Call(&Stub::ListWorkers, request, stop);
}

absl::StatusOr<v1::HistoryResponse> Connection::GetHistory(const v1::HistoryRequest& request,
                                                           const Stop& stop) const {
  return channels_->Call(&Stub::GetHistory, request, stop);
}

absl::StatusOr<v1::AcceptResponse> Connection::Accept(const v1::AcceptRequest& request,
                                                      const Stop& stop) const {
  return channels_->Call(&Stub::Accept, request, stop);
}

absl::StatusOr<v1::Mutes> Connection::SetMute(const v1::MuteRequest& request,
                                              const Stop& stop) const {
  return channels_->Call(&Stub::SetMute, request, stop);
}

absl::StatusOr<v1::Schedules> Connection::EditSchedules(const v1::ScheduleRequest& request,
                                                        const Stop& stop) const {
  return channels_->Call(&Stub::EditSchedules, request, stop);
}

absl::StatusOr<v1::Chunk> Connection::PutChunk(const v1::Chunk& request, const Stop& stop) const {
  return channels_->Call(&Stub::PutChunk, request, stop);
}

absl::StatusOr<v1::Chunk> Connection::GetChunk(const v1::Chunk& request, const Stop& stop) const {
  return channels_->Call(&Stub::GetChunk, request, stop);
}

absl::StatusOr<v1::WorkResponse> Connection::Work(const v1::WorkRequest& request,
                                                  const Stop& stop) const {
  return channels_->Call(&Stub::Work, request, stop);
}

absl::StatusOr<v1::Tokens> Connection::EditTokens(const v1::TokenRequest& request,
                                                  const Stop& stop) const {
  return channels_->Call(&Stub::EditTokens, request, stop);
}

absl::Status Connection::Attend(const v1::Worker& worker, const Stop& stop) const {
  return channels_->Call(&Stub::Attend, worker, stop, /*has_deadline=*/false).status();
}

}  // namespace gradgate
