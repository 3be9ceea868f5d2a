// HOST:PORT, as servers listen on it and clients call it.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gradgate {

struct Endpoint {
  // An IPv6 address is in brackets. No host means loopback.
  static absl::StatusOr<Endpoint> Parse(std::string_view text);

  // Whether it is a loopback address. `localhost` is the only host name that counts as one.
  bool loopback() const;
  std::string Text() const;

  std::string host;
  int port = 0;
};

}  // namespace gradgate
