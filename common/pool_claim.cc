#include "common/pool_claim.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

namespace gradgate {

// The claim is a name in Linux's abstract socket namespace. Nothing listens on it.
PoolClaim::PoolClaim(const std::string& pool)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("gradgate-pool-" + pool).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  refused_ = bind(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
             errno == EADDRINUSE;
}

PoolClaim::~PoolClaim() { close(socket_); }

}  // namespace gradgate
