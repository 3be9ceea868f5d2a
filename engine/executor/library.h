// Finds the subjects that a selector names, and keeps those that it had to load. Not thread-safe.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/selector.h"
#include "engine/boundary/subject.h"
#include "proto/job.pb.h"

namespace gradgate {

// The subjects of a Python file, named without the file. Throws what the import raises.
using FileLoader = std::function<std::vector<Subject>(const std::string& path)>;
// The subjects of PyTorch's own tests. Only those that match `pattern` need have their cases.
using SampleLoader = std::function<std::vector<Subject>(const std::string& pattern)>;

struct Loaders {
  FileLoader file;
  SampleLoader samples;
};

class Library {
 public:
  struct Match {
    // As results name it.
    std::string name;
    const Subject* subject;
    std::vector<const Case*> cases;
  };

  explicit Library(Loaders loaders) : loaders_(std::move(loaders)) {}

  // Begins a run: enters its folder and loads its shared libraries. Fails as Find does.
  absl::Status SetUp(const v1::ExecutorRequest::Setup& setup);

  // InvalidArgument if the selector matches nothing; another error if users' code failed to load.
  absl::StatusOr<std::vector<Match>> Find(const std::string& selector);

 private:
  using Subjects = std::map<std::string, Subject>;

  absl::StatusOr<const Subjects*> SubjectsFor(const Selector& selector);
  absl::StatusOr<std::vector<Subject>> Load(const Selector& selector) const;

  const Loaders loaders_;
  v1::ExecutorRequest::Setup setup_;
  // By file, operator or pattern of samples; the catalogue's key is empty.
  std::map<std::string, Subjects> loaded_;
};

}  // namespace gradgate
