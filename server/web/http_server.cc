#include "server/web/http_server.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the library's own settings.
#define CPPHTTPLIB_OPENSSL_SUPPORT
// An open connection holds a thread, and a browser opens several.
#define CPPHTTPLIB_THREAD_POOL_COUNT 4
#define CPPHTTPLIB_THREAD_POOL_MAX_COUNT 128
#define CPPHTTPLIB_LISTEN_BACKLOG 128
// NOLINTEND(bugprone-macro-parentheses)

#include <httplib.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/endpoint.h"
#include "common/status_macros.h"
#include "server/web/metrics.h"
#include "server/web/site.h"

namespace gradgate {
namespace {

using httplib::StatusCode;

std::string Unbracketed(std::string_view host) {
  return std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
}

bool IsLoopback(const std::string& host) {
  return Endpoint{absl::AsciiStrToLower(host)}.loopback();
}

// The Host header, without its port.
std::string HostOf(const httplib::Request& request) {
  const std::string header = request.get_header_value("Host");
  return header.ends_with(']') ? header : header.substr(0, header.rfind(':'));
}

std::string TokenOf(const httplib::Request& request) {
  const std::string header = request.get_header_value("Authorization");
  const std::string_view credentials =
      absl::StripAsciiWhitespace(std::string_view(header).substr(header.find(' ') + 1));
  if (absl::StartsWithIgnoreCase(header, "Bearer ")) return std::string(credentials);
  std::string pair;
  if (!absl::StartsWithIgnoreCase(header, "Basic ") || !absl::Base64Unescape(credentials, &pair)) {
    return "";
  }
  return pair.substr(pair.find(':') + 1);
}

int HttpStatusOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk: return StatusCode::OK_200;
    case absl::StatusCode::kNotFound: return StatusCode::NotFound_404;
    case absl::StatusCode::kInvalidArgument: return StatusCode::BadRequest_400;
    default: return StatusCode::ServiceUnavailable_503;
  }
}

void RespondWithText(httplib::Response& response, int status, std::string_view text) {
  response.status = status;
  response.set_content(absl::StrCat(text, "\n"), "text/plain; charset=utf-8");
}

class HttplibServer final : public HttpServer {
 public:
  HttplibServer(Database& database, Options options)
      : options_(std::move(options)), metrics_(database), site_(database) {}

  ~HttplibServer() override {
    if (server_) server_->stop();
  }

  int port() const override { return port_; }

  absl::Status Listen() {
    server_ = options_.certificate_file.empty()
                  ? std::make_unique<httplib::Server>()
                  : std::make_unique<httplib::SSLServer>(options_.certificate_file.c_str(),
                                                         options_.key_file.c_str());
    if (!server_->is_valid()) {
      return absl::InvalidArgumentError(absl::StrCat("cannot serve HTTPS with the certificate ",
                                                     options_.certificate_file, " and the key ",
                                                     options_.key_file));
    }
    // The default is SO_REUSEPORT, with which two servers would share a port without any error.
    server_->set_socket_options(
        [](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    server_->set_tcp_nodelay(true);
    server_->set_payload_max_length(0);
    server_->set_default_headers({{"Cache-Control", "no-store"},
                                  {"X-Content-Type-Options", "nosniff"},
                                  {"X-Frame-Options", "DENY"}});
    server_->set_pre_routing_handler([this](const auto& request, auto& response) {
      Answer(request, response);
      return httplib::Server::HandlerResponse::Handled;
    });
    const std::string host = Unbracketed(options_.host);
    port_ = options_.port == 0 ? server_->bind_to_any_port(host) : options_.port;
    if (port_ < 0 || (options_.port != 0 && !server_->bind_to_port(host, port_))) {
      return absl::FailedPreconditionError(absl::StrCat("cannot serve HTTP on ", options_.host, ":",
                                                        options_.port, "; is the port in use?"));
    }
    thread_ = std::jthread([this] { server_->listen_after_bind(); });
    server_->wait_until_ready();
    return absl::OkStatus();
  }

 private:
  void Answer(const httplib::Request& request, httplib::Response& response) {
    if (request.method != "GET" && request.method != "HEAD") {
      response.set_header("Allow", "GET, HEAD");
      return RespondWithText(response, StatusCode::MethodNotAllowed_405, "This port only reads.");
    }
    if (request.path == "/healthz") return RespondWithText(response, StatusCode::OK_200, "ok");
    if (options_.authorize && !options_.authorize(TokenOf(request))) {
      response.set_header("WWW-Authenticate", R"(Basic realm="gradgate")");
      return RespondWithText(
          response, StatusCode::Unauthorized_401,
          "Give a token: as the password, with any user name, or as a bearer token.");
    }
    // Prevents DNS rebinding, in which a web site points its own name at loopback to read this
    // port.
    if (!options_.authorize && IsLoopback(options_.host) && !IsLoopback(HostOf(request))) {
      return RespondWithText(
          response, StatusCode::Forbidden_403,
          "With no token, this port answers only as localhost or a loopback address.");
    }
    if (request.path == "/metrics") {
      return response.set_content(prometheus::TextSerializer().Serialize(metrics_.Collect()),
                                  "text/plain; version=0.0.4; charset=utf-8");
    }
    Site::Response page = site_.Answer(
        {request.path, {request.params.begin(), request.params.end()}, RpcAddress(request)});
    if (!page.location.empty()) return response.set_redirect(page.location);
    response.status = HttpStatusOf(page.status);
    response.set_content(std::move(page.html), "text/html; charset=utf-8");
  }

  // The gRPC address as the caller would reach it. Pages show it in shell commands, so a Host
  // header with any special character is not used.
  std::string RpcAddress(const httplib::Request& request) const {
    if (options_.rpc_port == 0) return "";
    const std::string host = HostOf(request);
    const bool plain = !host.empty() && std::ranges::all_of(host, [](char c) {
      return absl::ascii_isalnum(c) || absl::StrContains(".-_:[]", c);
    });
    return absl::StrCat(plain ? host : options_.host, ":", options_.rpc_port);
  }

  const Options options_;
  const Metrics metrics_;
  Site site_;
  int port_ = 0;
  std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Database& database, Options options) {
  auto listener = std::make_unique<HttplibServer>(database, std::move(options));
  RETURN_IF_ERROR(listener->Listen());
  return listener;
}

}  // namespace gradgate
