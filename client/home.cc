#include "client/home.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/secrets.h"
#include "common/status_macros.h"
#include "server/auth/tls.h"
#include "server/store/postgres.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxTokenBytes = 1024;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Links a finished file into place, so that two concurrent callers both read the same token.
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
  if (!text.empty() && text.size() < kMaxTokenBytes &&
      std::ranges::all_of(text, absl::ascii_isgraph))
    return std::string(text);
  return absl::InvalidArgumentError(
      absl::StrCat(source, " must be readable and hold the token: one word, in ASCII"));
}

absl::StatusOr<std::string> TokenIn(const fs::path& path) {
  std::string text(2 * kMaxTokenBytes, '\0');
  text.resize(std::ifstream(path).read(text.data(), std::ssize(text)).gcount());
  return Cleaned(text, path.string());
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

absl::StatusOr<std::string> FleetStore(const std::string& flag) {
  if (HoldsPassword(flag)) {
    std::cerr << "gradgate: other users can see the password of --store in the process list; set "
                 "GRADGATE_STORE instead\n";
  }
  if (!flag.empty()) return flag;
  const std::string given(absl::StripAsciiWhitespace(Variable("GRADGATE_STORE")));
  return given.empty() ? DefaultStore() : given;
}

absl::StatusOr<std::string> Token() {
  if (const std::string given = Variable("GRADGATE_TOKEN"); !given.empty()) {
    return Cleaned(given, "GRADGATE_TOKEN");
  }
  if (const std::string file = Variable("GRADGATE_TOKEN_FILE"); !file.empty()) return TokenIn(file);
  ASSIGN_OR_RETURN(const fs::path home, Home());
  const fs::path path = home / "token";
  if (access(path.c_str(), F_OK) != 0) RETURN_IF_ERROR(GenerateToken(path));
  return TokenIn(path);
}

absl::StatusOr<Connection> ConnectTo(const std::string& addresses) {
  std::string authority;
  if (const std::string file = Variable("GRADGATE_CA"); !file.empty()) {
    const absl::StatusOr<std::string> read = ReadAuthority(file);
    if (!read.ok()) {
      return absl::InvalidArgumentError(absl::StrCat("GRADGATE_CA: ", read.status().message()));
    }
    authority = *read;
  }
  ASSIGN_OR_RETURN(const std::string token, Token());
  Connection connection(addresses, token, authority);
  RETURN_IF_ERROR(connection.status());
  return connection;
}

}  // namespace gradgate
