#include "common/connection.h"

#include <openssl/crypto.h>

#include <atomic>
#include <chrono>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/endpoint.h"
#include "common/limits.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

// Longer than any long poll or transaction.
constexpr std::chrono::seconds kCallDeadline(30);

// gRPC's threads outlive main, so OpenSSL must not tear itself down under them.
[[maybe_unused]] const int kOpenSslStays = OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);

struct Line {
  std::string address;
  std::unique_ptr<Connection::Stub> stub;
  bool tls = false;
};

bool Unanswered(const grpc::Status& status) {
  return status.error_code() == grpc::StatusCode::UNAVAILABLE ||
         status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED ||
         status.error_code() == grpc::StatusCode::CANCELLED;
}

// gRPC's own words for a failed handshake do not say what to do about it.
std::string_view Advice(const Line& line, std::string_view cause) {
  const auto says = [&](const char* words) { return absl::StrContainsIgnoreCase(cause, words); };
  if (says("hostname verification") || says("is not in peer certificate")) {
    return " (its certificate is for other hosts; see `gradgate certs --host`)";
  }
  if (says("certificate verify failed")) {
    return " (set GRADGATE_CA to the ca.pem that signed its certificate, which must not have "
           "expired)";
  }
  if (says("wrong version number")) return " (it has no TLS; unset GRADGATE_CA)";
  if (!line.tls && (says("Socket closed") || says("reset by peer")) && says("failed to connect")) {
    return " (if it has TLS, set GRADGATE_CA)";
  }
  return "";
}

std::string Complaint(const Line& line, const std::string& cause) {
  if (cause.starts_with("the store")) {
    return absl::StrCat("the server at ", line.address, " cannot use ", cause);
  }
  return absl::StrCat("cannot reach the server at ", line.address, ": ", cause,
                      Advice(line, cause));
}

}  // namespace

struct Connection::Shared {
  explicit Shared(const std::string& token) : authorization(absl::StrCat("Bearer ", token)) {}

  absl::Status Add(std::string_view address, const std::string& authority) {
    ASSIGN_OR_RETURN(const Endpoint endpoint, Endpoint::Parse(address));
    const bool tls = !authority.empty() || !endpoint.loopback();
    const auto credentials = tls ? grpc::SslCredentials({.pem_root_certs = authority})
                                 : grpc::InsecureChannelCredentials();
    lines.push_back({endpoint.Text(),
                     v1::Coordinator::NewStub(grpc::CreateCustomChannel(
                         "dns:///" + endpoint.Text(), credentials, ChannelArguments())),
                     tls});
    return absl::OkStatus();
  }

  const std::string authorization;
  absl::Status status;
  std::vector<Line> lines;
  std::atomic<size_t> current = 0;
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
  // Give up a silent coordinator in time to renew leases through another.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 2000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 3000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

Connection::Connection(const std::string& addresses, const std::string& token,
                       const std::string& authority)
    : shared_(std::make_shared<Shared>(token)) {
  for (const std::string_view address : absl::StrSplit(addresses, ',', absl::SkipWhitespace())) {
    shared_->status.Update(shared_->Add(address, authority));
  }
  if (shared_->lines.empty()) shared_->status.Update(Endpoint::Parse(addresses).status());
}

Connection::Connection(const std::shared_ptr<grpc::Channel>& channel, std::string address,
                       const std::string& token)
    : shared_(std::make_shared<Shared>(token)) {
  shared_->lines.push_back({std::move(address), v1::Coordinator::NewStub(channel)});
}

const absl::Status& Connection::status() const { return shared_->status; }

absl::Status Connection::Attend(const v1::Worker& worker, const std::stop_token& stop) const {
  return Try(worker.ByteSizeLong(), /*endless=*/true, stop,
             [&](Stub& stub, grpc::ClientContext& context) {
               v1::Worker nothing;
               return stub.Attend(&context, worker, &nothing);
             });
}

absl::Status Connection::Try(
    size_t request_bytes, bool endless, const std::stop_token& stop,
    const std::function<grpc::Status(Stub&, grpc::ClientContext&)>& call) const {
  RETURN_IF_ERROR(status());
  if (request_bytes > kMaxMessageBytes) {
    return absl::InvalidArgumentError(absl::StrCat("the request takes ", request_bytes >> 20,
                                                   " MiB, and a message has at most ",
                                                   kMaxMessageBytes >> 20));
  }
  std::vector<std::string> complaints;
  const size_t first = shared_->current;
  for (size_t tried = 0; tried < shared_->lines.size() && !stop.stop_requested(); ++tried) {
    const size_t index = (first + tried) % shared_->lines.size();
    const Line& line = shared_->lines[index];
    grpc::ClientContext context;
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    context.AddMetadata("authorization", shared_->authorization);
    if (!endless) context.set_deadline(std::chrono::system_clock::now() + kCallDeadline);
    const grpc::Status answer = call(*line.stub, context);
    if (!Unanswered(answer)) {
      if (tried > 0) shared_->current = index;
      return {static_cast<absl::StatusCode>(answer.error_code()), answer.error_message()};
    }
    complaints.push_back(Complaint(line, answer.error_message()));
  }
  return absl::UnavailableError(stop.stop_requested() ? "interrupted"
                                                      : absl::StrJoin(complaints, "; "));
}

}  // namespace gradgate
