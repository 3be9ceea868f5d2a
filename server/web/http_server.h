// The coordinator's HTTP port, served on its own threads until destroyed. It only reads the store.
// Thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace gradgate {

class HttpServer {
 public:
  struct Options {
    // As in Endpoint. Port 0 takes a free one.
    std::string host;
    int port = 0;
    // In PEM. Empty: plain HTTP.
    std::string certificate_file;
    std::string key_file;
    // Called on any thread with the bearer token or Basic password of each request except /healthz.
    // Empty: no token is needed, and on loopback the Host header must name loopback too.
    std::function<bool(std::string_view token)> authorize;
    // The gRPC port on the same host, for the commands that pages show. Zero: they are local ones.
    int rpc_port = 0;
  };

  // `database` must outlive the server.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Database& database, Options options);

  virtual ~HttpServer() = default;

  virtual int port() const = 0;
};

}  // namespace gradgate
