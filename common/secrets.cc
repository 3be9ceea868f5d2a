#include "common/secrets.h"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"

namespace gradgate {

std::string RandomId() {
  std::string bytes(16, '\0');
  CHECK_EQ(getrandom(bytes.data(), bytes.size(), 0), std::ssize(bytes));
  return absl::BytesToHexString(bytes);
}

std::vector<std::string> EnvironmentWithoutSecrets() {
  constexpr std::array kSecrets = {"GRADGATE_TOKEN", "GRADGATE_TOKEN_FILE", "GRADGATE_STORE",
                                   "PGPASSWORD"};
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (std::ranges::count(kSecrets, text.substr(0, text.find('='))) == 0) {
      environment.emplace_back(text);
    }
  }
  return environment;
}

}  // namespace gradgate
