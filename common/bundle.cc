#include "common/bundle.h"

#include <openssl/sha.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/limits.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

absl::Status ValidatePath(const std::string& text) {
  const std::filesystem::path path(text);
  if (path.is_absolute() || absl::StrContains(text, '\0') ||
      std::find(path.begin(), path.end(), "..") != path.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the path '", text, "' leaves the run's folder"));
  }
  return absl::OkStatus();
}

}  // namespace

std::string Digest(std::string_view content) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(content.data()), content.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::BytesToHexString(digest);
}

absl::Status ValidateBundleSize(int64_t files, int64_t bytes) {
  if (files <= kMaxBundleFiles && bytes <= kMaxBundleBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a run may carry at most ", kMaxBundleFiles,
                                                 " files and ", kMaxBundleBytes >> 20, " MiB"));
}

absl::Status Validate(const v1::Bundle& bundle) {
  std::set<std::string_view> paths;
  int64_t whole_chunks = 0;
  for (const v1::Bundle::File& file : bundle.files()) {
    RETURN_IF_ERROR(ValidatePath(file.path()));
    const std::filesystem::path name = std::filesystem::path(file.path()).filename();
    if (name.empty() || name == ".")
      return absl::InvalidArgumentError(absl::StrCat("the path '", file.path(), "' names no file"));
    paths.insert(file.path());
    whole_chunks += std::max(0, file.chunks_size() - 1);
  }
  RETURN_IF_ERROR(ValidateBundleSize(bundle.files_size(), whole_chunks * int64_t{kChunkBytes}));
  for (const auto& [name, path] : bundle.named()) {
    if (!paths.contains(path)) {
      return absl::InvalidArgumentError(absl::StrCat("'", name, "' is not among the run's files"));
    }
  }
  return ValidatePath(bundle.working_folder());
}

absl::Status ForEachChunk(const std::filesystem::path& file,
                          const std::function<absl::Status(const v1::Chunk&)>& visit) {
  std::ifstream stream(file, std::ios::binary);
  std::string buffer(kChunkBytes, '\0');
  while (stream.read(buffer.data(), kChunkBytes).gcount() > 0) {
    v1::Chunk chunk;
    chunk.set_content(std::string_view(buffer).substr(0, stream.gcount()));
    chunk.set_digest(Digest(chunk.content()));
    RETURN_IF_ERROR(visit(chunk));
  }
  if (stream.eof()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("cannot read ", file.string()));
}

}  // namespace gradgate
