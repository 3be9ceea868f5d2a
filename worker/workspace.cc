#include "worker/workspace.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "common/bundle.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

bool UnchangedAtOrigin(const v1::Bundle& bundle) {
  return std::ranges::all_of(bundle.files(), [&](const v1::Bundle::File& file) {
    std::vector<std::string> digests;
    const absl::Status read =
        ForEachChunk(fs::path(bundle.origin()) / file.path(), [&](const v1::Chunk& chunk) {
          digests.push_back(chunk.digest());
          return absl::OkStatus();
        });
    return read.ok() && std::ranges::equal(digests, file.chunks());
  });
}

absl::Status Unpack(const v1::Bundle::File& file, const fs::path& folder,
                    const Workspace::Fetch& fetch) {
  const fs::path path = folder / file.path();
  std::error_code reported_below;
  fs::create_directories(path.parent_path(), reported_below);
  std::ofstream stream(path, std::ios::binary);
  for (const std::string& digest : file.chunks()) {
    ASSIGN_OR_RETURN(const v1::Chunk chunk, fetch(digest));
    if (Digest(chunk.content()) != digest) {
      return absl::DataLossError(absl::StrCat(file.path(), " is damaged in the store"));
    }
    stream << chunk.content();
  }
  if (stream.flush()) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("cannot write ", path.string()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Create(const v1::Bundle& bundle,
                                                             bool use_origin, const Fetch& fetch) {
  RETURN_IF_ERROR(Validate(bundle));
  if (use_origin && UnchangedAtOrigin(bundle)) {
    return std::unique_ptr<Workspace>(new Workspace(bundle.origin(), false));
  }
  std::error_code error;
  std::string folder = fs::temp_directory_path(error) / "gradgate-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot create ", folder));
  }
  std::unique_ptr<Workspace> workspace(new Workspace(fs::absolute(folder), true));
  fs::create_directories(workspace->folder_ / bundle.working_folder(), error);
  for (const v1::Bundle::File& file : bundle.files()) {
    RETURN_IF_ERROR(Unpack(file, workspace->folder_, fetch));
  }
  return workspace;
}

Workspace::~Workspace() {
  std::error_code ignored;
  if (owned_) fs::remove_all(folder_, ignored);
}

}  // namespace gradgate
