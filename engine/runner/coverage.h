// Collects what the checks of one case reached, and what they left out. Not thread-safe.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/checks/shared/finding.h"
#include "engine/evaluation/evaluator.h"
#include "engine/runner/location.h"
#include "proto/run.pb.h"

namespace gradgate {

class Coverage {
 public:
  // The tensors of the declared point, once its values or its gradients have been judged.
  void AddTensors(const Evaluator& declared, bool gradients);
  void AddPoint(const Location& location);
  // Its layouts and its omissions.
  void Add(const Finding& finding);

  // Keeps the first reason for each thing.
  void LeaveOut(const std::string& what, const std::string& why);
  // `what` is a check, or empty for all. The values of one size are listed together.
  void LeaveOut(const std::string& what, const Location& location, const std::string& why);

  v1::Coverage ToProto() const;

 private:
  struct Entry {
    std::string what, why;
    std::vector<int64_t> values;
  };
  Entry& EntryFor(const std::string& what, const std::string& why);

  v1::Coverage covered_;
  std::map<std::string, std::pair<int64_t, int64_t>> ranges_;
  std::vector<Entry> left_out_;
};

}  // namespace gradgate
