#include "client/home.h"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "proto/status_macros.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Links a finished file into place, so that of two callers at once both read the same token.
absl::Status GenerateToken(const fs::path& path) {
  std::string draft = absl::StrCat(path.string(), ".XXXXXX");
  const int file = mkostemp(draft.data(), O_CLOEXEC);  // Mode 0600.
  const std::string line = RandomId() + "\n";
  const bool done = file >= 0 && write(file, line.data(), line.size()) == std::ssize(line) &&
                    fsync(file) == 0 && (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const int error = done ? 0 : errno;
  close(file);
  unlink(draft.c_str());
  if (done) return absl::OkStatus();
  return absl::ErrnoToStatus(error, absl::StrCat("cannot write ", path.string()));
}

absl::StatusOr<std::string> Cleaned(std::string_view text, std::string_view source) {
  text = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (!text.empty() && std::ranges::all_of(text, absl::ascii_isgraph)) return std::string(text);
  return absl::InvalidArgumentError(
      absl::StrCat(source, " must be readable and hold the token: one word, in ASCII"));
}

}  // namespace

absl::StatusOr<fs::path> Home() {
  fs::path home = Variable("GRADGATE_HOME");
  if (home.empty()) {
    const fs::path state = Variable("XDG_STATE_HOME");
    home = (state.empty() ? fs::path(Variable("HOME")) / ".local/state" : state) / "gradgate";
  }
  std::error_code error;
  if (fs::create_directories(home, error)) fs::permissions(home, fs::perms::owner_all, error);
  if (!error) return home;
  return absl::InvalidArgumentError(
      absl::StrCat("cannot create GRADGATE_HOME at ", home.string(), ": ", error.message()));
}

absl::StatusOr<std::string> DefaultStore() {
  ASSIGN_OR_RETURN(const fs::path home, Home());
  return home / "gradgate.db";
}

absl::StatusOr<std::string> Token() {
  if (const std::string given = Variable("GRADGATE_TOKEN"); !given.empty()) {
    return Cleaned(given, "GRADGATE_TOKEN");
  }
  ASSIGN_OR_RETURN(const fs::path home, Home());
  const fs::path path = home / "token";
  if (access(path.c_str(), F_OK) != 0) RETURN_IF_ERROR(GenerateToken(path));
  std::ifstream file(path);
  return Cleaned(std::string(std::istreambuf_iterator<char>(file), {}), path.string());
}

std::string RandomId() {
  std::string bytes(16, '\0');
  CHECK_EQ(getrandom(bytes.data(), bytes.size(), 0), std::ssize(bytes));
  return absl::BytesToHexString(bytes);
}

}  // namespace gradgate
