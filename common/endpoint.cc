#include "common/endpoint.h"

#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace gradgate {

absl::StatusOr<Endpoint> Endpoint::Parse(std::string_view text) {
  constexpr int kMaxPort = 65535;
  text = absl::StripAsciiWhitespace(text);
  const size_t colon = text.rfind(':');
  Endpoint endpoint{absl::AsciiStrToLower(text.substr(0, colon))};
  const bool bracketed = endpoint.host.starts_with('[') && endpoint.host.ends_with(']');
  const auto fits = [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(bracketed ? "[]:.%" : "-._", c);
  };
  if (colon == std::string::npos || !absl::SimpleAtoi(text.substr(colon + 1), &endpoint.port) ||
      endpoint.port < 0 || endpoint.port > kMaxPort || !std::ranges::all_of(endpoint.host, fits)) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not HOST:PORT"));
  }
  if (endpoint.host.empty()) endpoint.host = "localhost";
  return endpoint;
}

bool Endpoint::loopback() const {
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
          ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

std::string Endpoint::Text() const { return absl::StrCat(host, ":", port); }

}  // namespace gradgate
