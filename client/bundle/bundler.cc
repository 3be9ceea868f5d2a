#include "client/bundle/bundler.h"

#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/bundle/python_imports.h"
#include "common/bundle.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/steps.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

absl::Status AddFile(const fs::path& path, const std::string& name, std::set<fs::path>& files) {
  if (!fs::is_regular_file(path)) return absl::NotFoundError(absl::StrCat("no such file: ", name));
  files.insert(path);
  return absl::OkStatus();
}

// Skips hidden files, which often hold secrets or version history. They can be included by name.
absl::Status AddFolder(const fs::path& folder, std::set<fs::path>& files) {
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const std::string leaf = entry->path().filename();
    if (leaf.starts_with(".") || leaf == "__pycache__") {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      files.insert(entry->path());
    }
    RETURN_IF_ERROR(ValidateBundleSize(std::ssize(files), 0));
  }
  return absl::OkStatus();
}

fs::path CommonFolder(fs::path folder, const std::set<fs::path>& files) {
  for (const fs::path& file : files) {
    while (*file.lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

absl::StatusOr<std::set<std::string>> NamedFiles(const v1::RunSpec& spec) {
  std::set<std::string> named;
  for (int number = 0; number < StepCount(spec); ++number) {
    const v1::RunSpec& step = StepOf(spec, number);
    named.insert(step.options().libraries().begin(), step.options().libraries().end());
    std::vector<std::string> selectors(step.selectors().begin(), step.selectors().end());
    if (!step.against().empty()) selectors.push_back(step.against());
    for (const std::string& text : selectors) {
      ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(text));
      if (!selector.file.empty()) named.insert(selector.file);
    }
  }
  return named;
}

absl::StatusOr<v1::Bundle> Upload(const v1::RunSpec& spec, const FileSources& sources,
                                  const Connection& connection) {
  const fs::path folder = sources.folder.empty() ? fs::current_path() : sources.folder;
  const auto located = [&](const std::string& name) { return (folder / name).lexically_normal(); };
  ASSIGN_OR_RETURN(const std::set<std::string> named, NamedFiles(spec));
  std::set<fs::path> files;
  std::vector<fs::path> python_files;
  for (const std::string& name : named) {
    RETURN_IF_ERROR(AddFile(located(name), name, files));
    if (name.ends_with(".py")) python_files.push_back(located(name));
  }
  ASSIGN_OR_RETURN(std::set<fs::path> imported, LocalImports(python_files, folder, sources.python));
  files.merge(imported);
  for (const std::string& name : sources.includes) {
    const fs::path path = located(name);
    RETURN_IF_ERROR(fs::is_directory(path) ? AddFolder(path, files) : AddFile(path, name, files));
  }
  if (!sources.within.empty() && CommonFolder(sources.within, files) != sources.within) {
    return absl::InvalidArgumentError("the suite needs a file from outside its repository");
  }
  v1::Bundle bundle;
  if (files.empty()) return bundle;
  uintmax_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);
  RETURN_IF_ERROR(ValidateBundleSize(std::ssize(files), static_cast<int64_t>(bytes)));

  const fs::path origin = CommonFolder(folder, files);
  bundle.set_origin(origin);
  bundle.set_working_folder(folder.lexically_relative(origin));
  for (const std::string& name : named) {
    (*bundle.mutable_named())[name] = located(name).lexically_relative(origin);
  }
  for (const fs::path& path : files) {
    v1::Bundle::File& file = *bundle.add_files();
    file.set_path(path.lexically_relative(origin));
    RETURN_IF_ERROR(ForEachChunk(path, [&](const v1::Chunk& chunk) {
      file.add_chunks(chunk.digest());
      return connection.PutChunk(chunk).status();
    }));
  }
  return bundle;
}

}  // namespace

absl::StatusOr<v1::Bundle> UploadFiles(const v1::RunSpec& spec, const FileSources& sources,
                                       const Connection& connection) {
  try {
    return Upload(spec, sources, connection);
  } catch (const fs::filesystem_error& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace gradgate
