// PyTorch's own faults that the catalogue's cases meet. docs/catalog.md lists them.
//
// An issue applies while its reproduction shows the fault in the running PyTorch, whatever the
// version, and only to failures that have the fault's symptoms. Not thread-safe.
#pragma once

#include <string>
#include <vector>

#include "engine/boundary/subject.h"

namespace gradgate::catalog {

class KnownIssues {
 public:
  // Calls no Python. A reproduction is run at most once for this object, when first needed.
  KnownIssues();

  // For a case that is named as `nn.LSTM/packed` is.
  std::vector<KnownIssue> Of(const std::string& name) const;

 private:
  struct Fault {
    // Patterns.
    std::vector<std::string> cases;
    KnownIssue issue;
    // Patterns of those among `cases` that do not have it.
    std::vector<std::string> except;
  };

  static std::vector<Fault> Table();

  std::vector<Fault> faults_;
};

}  // namespace gradgate::catalog
