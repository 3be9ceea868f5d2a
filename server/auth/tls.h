// A private certificate authority and a server's certificate, as PEM files in one folder: ca.pem,
// ca.key, server.pem and server.key. Thread-safe, for different folders.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace gradgate {

// Writes a new server certificate for `hosts`, which are names or addresses, and for loopback. An
// authority that the folder has already is kept, so that clients go on trusting it. Returns when
// the certificate expires.
absl::StatusOr<absl::Time> MakeCertificates(const std::filesystem::path& folder,
                                            std::vector<std::string> hosts);

// A server's certificate and key.
struct Identity {
  // Fails unless both can be read, belong together and are valid now.
  static absl::StatusOr<Identity> Load(const std::filesystem::path& folder);

  std::string certificate_file;
  std::string key_file;
  // The files' contents.
  std::string certificate;
  std::string key;
};

// The content of a file that holds at least one certificate.
absl::StatusOr<std::string> ReadAuthority(const std::filesystem::path& file);

}  // namespace gradgate
