#include "server/api/coordinator.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include <condition_variable>
#include <iostream>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "common/limits.h"
#include "common/status_macros.h"
#include "server/api/service.h"
#include "server/store/retention.h"
#include "server/store/schema.h"
#include "server/store/store.h"
#include "server/web/http_server.h"

namespace gradgate {
namespace {

// How soon a trigger is noticed.
constexpr std::chrono::milliseconds kSchedulerPause(200);
// Clients may ping this often, which is more often than gRPC allows by default.
constexpr int kMinPingIntervalMs = 1000;
// A worker whose host has vanished leaves its connection open. A ping after this long closes it.
constexpr int kKeepaliveMs = 60'000;

}  // namespace

Coordinator::Coordinator(std::string token) : token_(std::move(token)) {}

Coordinator::~Coordinator() {
  // The scheduler stops first, because its checkouts upload files through the server.
  scheduler_ = {};
  if (service_) service_->Close();
  if (server_) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
}

absl::StatusOr<std::unique_ptr<Coordinator>> Coordinator::Start(const Options& options) {
  std::unique_ptr<Coordinator> coordinator(new Coordinator(options.token));
  if (!options.tls.empty()) {
    ASSIGN_OR_RETURN(coordinator->identity_, Identity::Load(options.tls));
  }
  for (const std::string& text : {options.listen, options.http}) {
    if (!text.empty()) RETURN_IF_ERROR(coordinator->EndpointToServe(text).status());
  }
  ASSIGN_OR_RETURN(coordinator->database_, OpenDatabase(options.store));
  RETURN_IF_ERROR(Migrate(*coordinator->database_));
  if (options.days_kept > 0) {
    RETURN_IF_ERROR(
        coordinator->database_->Transact(Database::Access::kWrite, [&](Transaction& store) {
          db::SetDaysKept(store, options.days_kept);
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
        [this] { return database_->Now(); });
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

absl::StatusOr<Endpoint> Coordinator::EndpointToServe(const std::string& text) const {
  ASSIGN_OR_RETURN(Endpoint endpoint, Endpoint::Parse(text));
  if (endpoint.host == "localhost") endpoint.host = "127.0.0.1";
  if (endpoint.loopback() || identity_) return endpoint;
  // Without TLS, anyone on the network could read a token and run code on the workers.
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot listen on ", text,
      " without TLS; run `gradgate certs DIR --host NAME`, and give the server --tls DIR"));
}

absl::Status Coordinator::ServeRpc(const std::string& listen) {
  Endpoint endpoint;
  if (!listen.empty()) {
    ASSIGN_OR_RETURN(endpoint, EndpointToServe(listen));
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  }
  grpc::ServerBuilder builder;
  // Two servers would otherwise share a port without any error.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kMinPingIntervalMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  if (!listen.empty()) {
    auto credentials = grpc::InsecureServerCredentials();
    if (identity_) {
      grpc::SslServerCredentialsOptions tls;
      tls.pem_key_cert_pairs.push_back({identity_->key, identity_->certificate});
      credentials = grpc::SslServerCredentials(tls);
    }
    builder.AddListeningPort(endpoint.Text(), credentials, &endpoint.port);
  }
  service_ = std::make_unique<Service>(*database_, token_);
  server_ = builder.RegisterService(service_.get()).BuildAndStart();
  if (!server_) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot listen on ", listen, "; is the port in use, or the address another host's?"));
  }
  address_ = endpoint.Text();
  return absl::OkStatus();
}

absl::Status Coordinator::ServeHttp(const std::string& listen) {
  ASSIGN_OR_RETURN(Endpoint endpoint, EndpointToServe(listen));
  HttpServer::Options options{.host = endpoint.host,
                              .port = endpoint.port,
                              .rpc_port = Endpoint::Parse(address_).value_or(Endpoint()).port};
  if (identity_) {
    options.certificate_file = identity_->certificate_file;
    options.key_file = identity_->key_file;
  }
  if (!endpoint.loopback()) {
    options.authorize = [this](std::string_view token) { return service_->MayRead(token); };
  }
  ASSIGN_OR_RETURN(http_, HttpServer::Start(*database_, std::move(options)));
  endpoint.port = http_->port();
  http_address_ = endpoint.Text();
  return absl::OkStatus();
}

}  // namespace gradgate
