#include "server/coordinator.h"

#include <arpa/inet.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>

#include <condition_variable>
#include <iostream>
#include <mutex>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "proto/limits.h"
#include "proto/status_macros.h"
#include "server/http.h"
#include "server/retention.h"
#include "server/schema.h"
#include "server/service.h"
#include "server/sqlite.h"

namespace gradgate {
namespace {

// How soon a trigger is noticed.
constexpr std::chrono::milliseconds kSchedulerPause(200);

struct Endpoint {
  std::string host;
  int port = 0;

  std::string Text() const { return absl::StrCat(host, ":", port); }
};

// A job runs its submitter's code, and the token travels in clear, so nothing else is served.
absl::StatusOr<Endpoint> LoopbackEndpoint(const std::string& text) {
  constexpr int kMaxPort = 65535;
  const size_t colon = text.rfind(':');
  Endpoint endpoint{text.substr(0, colon)};
  if (colon == std::string::npos || !absl::SimpleAtoi(text.substr(colon + 1), &endpoint.port) ||
      endpoint.port < 0 || endpoint.port > kMaxPort) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not HOST:PORT"));
  }
  if (endpoint.host.empty() || endpoint.host == "localhost") endpoint.host = "127.0.0.1";
  in_addr address{};
  if (endpoint.host == "[::1]" || (inet_pton(AF_INET, endpoint.host.c_str(), &address) == 1 &&
                                   ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET)) {
    return endpoint;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot listen on ", text,
      ": the server has no TLS, so it listens on loopback only. Reach it through an SSH tunnel"));
}

}  // namespace

Coordinator::Coordinator(std::string token) : token_(std::move(token)) {}

Coordinator::~Coordinator() {
  // A checkout uploads through the server.
  scheduler_ = {};
  if (service_) service_->Close();
  if (server_) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
}

absl::StatusOr<std::unique_ptr<Coordinator>> Coordinator::Start(const Options& options) {
  const std::string path(absl::StripPrefix(options.store, "sqlite://"));
  if (absl::StrContains(path, "://")) {
    return absl::InvalidArgumentError("the store must be a path or sqlite://PATH");
  }
  std::unique_ptr<Coordinator> coordinator(new Coordinator(options.token));
  ASSIGN_OR_RETURN(coordinator->database_, OpenSqlite(path));
  RETURN_IF_ERROR(Migrate(*coordinator->database_));
  if (options.days_kept > 0) {
    RETURN_IF_ERROR(
        coordinator->database_->Transact(Database::Access::kWrite, [&](Transaction& store) {
          SetDaysKept(store, options.days_kept);
          return absl::OkStatus();
        }));
  }
  RETURN_IF_ERROR(coordinator->ServeRpc(options.listen));
  if (!options.http.empty()) RETURN_IF_ERROR(coordinator->ServeHttp(options.http));
  return coordinator;
}

Connection Coordinator::Connect() const {
  return {server_->InProcessChannel(Connection::ChannelArguments()), "this process", token_};
}

void Coordinator::FireSchedules(const std::string& pool, const Checkout& checkout) {
  scheduler_ = std::jthread([this, pool, checkout](const std::stop_token& stop) {
    Scheduler scheduler(
        *database_, pool, [&](const v1::Schedule& due) { return checkout(due, Connect(), stop); },
        absl::Now);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    for (absl::Status last; !stop.stop_requested();) {
      const absl::Status status = scheduler.Tick();
      if (std::exchange(last, status) != status && !status.ok()) {
        std::cerr << "gradgate: a schedule did not fire: " << status.message() << '\n';
      }
      std::condition_variable_any().wait_for(lock, stop, kSchedulerPause, [] { return false; });
    }
  });
}

absl::Status Coordinator::ServeRpc(const std::string& listen) {
  Endpoint endpoint;
  if (!listen.empty()) {
    ASSIGN_OR_RETURN(endpoint, LoopbackEndpoint(listen));
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  }
  grpc::ServerBuilder builder;
  // Two servers would otherwise share a port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  if (!listen.empty()) {
    builder.AddListeningPort(endpoint.Text(), grpc::InsecureServerCredentials(), &endpoint.port);
  }
  service_ = std::make_unique<Service>(*database_, token_);
  server_ = builder.RegisterService(service_.get()).BuildAndStart();
  if (!server_) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot listen on ", listen, "; is the port in use?"));
  }
  address_ = endpoint.Text();
  return absl::OkStatus();
}

absl::Status Coordinator::ServeHttp(const std::string& listen) {
  ASSIGN_OR_RETURN(Endpoint endpoint, LoopbackEndpoint(listen));
  ASSIGN_OR_RETURN(const Endpoint rpc, LoopbackEndpoint(address_));
  ASSIGN_OR_RETURN(
      http_, HttpServer::Start(
                 *database_, {.host = endpoint.host, .port = endpoint.port, .rpc_port = rpc.port}));
  endpoint.port = http_->port();
  http_address_ = endpoint.Text();
  return absl::OkStatus();
}

}  // namespace gradgate
