#include "client/catalog_names.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/home.h"
#include "common/bundle.h"
#include "worker/executor.h"
#include "worker/installation.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

// Changes when the interpreter or any file of the package does.
std::string CacheKey(const std::vector<std::string>& command) {
  std::string key = absl::StrJoin(command, " ");
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(PackageFolder(), ignored)) {
    if (!entry.is_regular_file(ignored)) continue;
    absl::StrAppend(&key, " ", entry.file_size(ignored), " ",
                    entry.last_write_time(ignored).time_since_epoch().count());
  }
  return Digest(key);
}

// The file holds the key on one line, and then the message.
bool ReadCache(const fs::path& path, const std::string& key, v1::JobOutcome& found) {
  std::ifstream file(path, std::ios::binary);
  std::string stored_key;
  return std::getline(file, stored_key) && stored_key == key && found.ParseFromIstream(&file);
}

// Renames a finished file into place, so that another shell never reads half of it.
void WriteCache(const fs::path& path, const std::string& key, const v1::JobOutcome& found) {
  const std::string draft = absl::StrCat(path.string(), ".", getpid());
  std::error_code ignored;
  if (std::ofstream(draft, std::ios::binary) << key << '\n'
                                             << found.SerializeAsString() << std::flush) {
    fs::rename(draft, path, ignored);
  }
  fs::remove(draft, ignored);
}

v1::JobOutcome AskExecutor(const std::vector<std::string>& command) {
  const Supervisor::Answer answer = Executor({command}, [] { return true; }, {}).Discover("*");
  const auto* reply = std::get_if<v1::ExecutorReply>(&answer);
  return reply != nullptr ? reply->outcome() : v1::JobOutcome();
}

}  // namespace

std::vector<v1::Subject> CatalogSubjects() {
  const std::vector<std::string> command = ExecutorCommand("");
  const std::string key = CacheKey(command);
  const absl::StatusOr<fs::path> home = Home();
  const fs::path cache = home.ok() ? *home / "catalog-names" : fs::path();
  v1::JobOutcome found;
  if (!ReadCache(cache, key, found)) {
    found = AskExecutor(command);
    if (home.ok() && !found.subjects().empty()) WriteCache(cache, key, found);
  }
  return {found.subjects().begin(), found.subjects().end()};
}

}  // namespace gradgate
