// The known issues of one case in one setting, and which of them have shown. Not thread-safe.
#pragma once

#include <set>
#include <vector>

#include "engine/boundary/subject.h"
#include "proto/run.pb.h"

namespace gradgate {

class KnownIssues {
 public:
  // `checked` must outlive this.
  KnownIssues(const Case& checked, const Setting& setting);

  // Whether every failure of this check is a known issue.
  bool CoverWhole(v1::Check kind) const;
  // Whether this failed check is a known issue. Remembers which.
  bool Explain(const v1::CheckResult& failure);

  // Names in the result's message the issues that showed, and those that were expected and did not.
  void Report(v1::Result& result) const;

 private:
  std::vector<const KnownIssue*> issues_;
  std::set<const KnownIssue*> shown_;
};

}  // namespace gradgate
