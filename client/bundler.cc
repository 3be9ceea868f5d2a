#include "client/bundler.h"

#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/python_imports.h"
#include "proto/bundle.h"
#include "proto/limits.h"
#include "proto/selector.h"
#include "proto/status_macros.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

fs::path Absolute(const std::string& path) { return fs::absolute(path).lexically_normal(); }

absl::Status TooMuch() {
  return absl::InvalidArgumentError(absl::StrCat("a run may carry at most ", kMaxBundleFiles,
                                                 " files and ", kMaxBundleBytes >> 20, " MiB"));
}

absl::Status AddFile(const std::string& name, std::set<fs::path>& files) {
  if (!fs::is_regular_file(name)) return absl::NotFoundError(absl::StrCat("no such file: ", name));
  files.insert(Absolute(name));
  return absl::OkStatus();
}

// Hidden files, which is where secrets and histories live, travel only when named.
absl::Status AddFolder(const std::string& name, std::set<fs::path>& files) {
  for (fs::recursive_directory_iterator entry(Absolute(name)), end; entry != end; ++entry) {
    const std::string leaf = entry->path().filename();
    if (leaf.starts_with(".") || leaf == "__pycache__") {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      files.insert(entry->path());
    }
    if (std::ssize(files) > kMaxBundleFiles) return TooMuch();
  }
  return absl::OkStatus();
}

fs::path CommonFolder(fs::path folder, const std::set<fs::path>& files) {
  for (const fs::path& file : files) {
    while (*file.lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

absl::StatusOr<v1::Bundle> Upload(const v1::RunSpec& spec, const std::vector<std::string>& includes,
                                  const Connection& connection) {
  std::set<std::string> named(spec.options().libraries().begin(), spec.options().libraries().end());
  for (const std::string& text : spec.selectors()) {
    ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(text));
    if (!selector.file.empty()) named.insert(selector.file);
  }
  std::set<fs::path> files;
  for (const std::string& name : named) {
    RETURN_IF_ERROR(AddFile(name, files));
    if (name.ends_with(".py")) files.merge(LocalImports(Absolute(name), fs::current_path()));
  }
  for (const std::string& name : includes) {
    RETURN_IF_ERROR(fs::is_directory(name) ? AddFolder(name, files) : AddFile(name, files));
  }
  v1::Bundle bundle;
  if (files.empty()) return bundle;
  uintmax_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);
  if (bytes > kMaxBundleBytes || std::ssize(files) > kMaxBundleFiles) return TooMuch();

  const fs::path origin = CommonFolder(fs::current_path(), files);
  bundle.set_origin(origin);
  bundle.set_working_folder(fs::current_path().lexically_relative(origin));
  for (const std::string& name : named) {
    (*bundle.mutable_named())[name] = Absolute(name).lexically_relative(origin);
  }
  for (const fs::path& path : files) {
    v1::Bundle::File& file = *bundle.add_files();
    file.set_path(path.lexically_relative(origin));
    RETURN_IF_ERROR(ForEachChunk(path, [&](const v1::Chunk& chunk) {
      file.add_chunks(chunk.digest());
      return connection.Call(&Connection::Stub::PutChunk, chunk).status();
    }));
  }
  return bundle;
}

}  // namespace

absl::StatusOr<v1::Bundle> UploadFiles(const v1::RunSpec& spec,
                                       const std::vector<std::string>& includes,
                                       const Connection& connection) {
  try {
    return Upload(spec, includes, connection);
  } catch (const fs::filesystem_error& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace gradgate
