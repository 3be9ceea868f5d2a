// One run's files on this machine, for as long as this object lives.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/service.pb.h"

namespace gradgate {

class Workspace {
 public:
  using Fetch = std::function<absl::StatusOr<v1::Chunk>(const std::string& digest)>;

  // Unpacks into a new private folder. With `use_origin`, if the files are unchanged in the folder
  // where the client read them, that folder is used instead, including its other files.
  static absl::StatusOr<std::unique_ptr<Workspace>> Create(const v1::Bundle& bundle,
                                                           bool use_origin, const Fetch& fetch);
  ~Workspace();

  const std::filesystem::path& folder() const { return folder_; }

 private:
  Workspace(std::filesystem::path folder, bool owned) : folder_(std::move(folder)), owned_(owned) {}

  const std::filesystem::path folder_;
  const bool owned_;
};

}  // namespace gradgate
