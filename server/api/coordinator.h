// The store, the gRPC server and the HTTP server, assembled and serving until destroyed. Its const
// methods are thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "common/connection.h"
#include "common/endpoint.h"
#include "server/auth/tls.h"
#include "server/schedule/schedules.h"

namespace grpc {
class Server;
}  // namespace grpc

namespace gradgate {

class HttpServer;
class Service;

class Coordinator {
 public:
  struct Options {
    // A path or a URL, as for OpenDatabase.
    std::string store;
    // The server's own token, which has the role admin.
    std::string token;
    // HOST:PORT; port 0 takes a free one. Empty: do not listen.
    std::string listen;
    std::string http;
    // The folder of the certificate for both ports. Without one they must be on loopback.
    std::string tls;
    // Changes how long the store keeps runs, unless it is zero.
    int days_kept = 0;
  };

  static absl::StatusOr<std::unique_ptr<Coordinator>> Start(const Options& options);
  ~Coordinator();

  // Where it listens, with the ports that it got.
  const std::string& address() const { return address_; }
  const std::string& http_address() const { return http_address_; }

  // For callers in this process.
  Connection Connect() const;

  // Fires schedules from now on, as Scheduler describes. `checkout` should return soon after a
  // stop is requested.
  using Checkout = std::function<absl::StatusOr<v1::RunSpec>(const v1::Schedule&, const Connection&,
                                                             const std::stop_token&)>;
  void FireSchedules(const std::string& pool, const Checkout& checkout);

 private:
  explicit Coordinator(std::string token);

  absl::StatusOr<Endpoint> EndpointToServe(const std::string& text) const;
  absl::Status ServeRpc(const std::string& listen);
  absl::Status ServeHttp(const std::string& listen);

  const std::string token_;
  std::optional<Identity> identity_;
  std::string address_;
  std::string http_address_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Service> service_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<HttpServer> http_;
  std::jthread scheduler_;
};

}  // namespace gradgate
