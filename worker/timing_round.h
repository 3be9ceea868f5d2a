// Builds one case, or two to be timed in alternation, and takes their samples.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "worker/executor.h"
#include "worker/sampling.h"

namespace gradgate {

// A case, and the executor that it is to run in.
struct TimedCase {
  Executor* executor = nullptr;
  v1::Task task;
  // Those at which the subject was checked.
  google::protobuf::Map<std::string, int64_t> sizes;
};

struct RoundPlan {
  // The subject, and its baseline if it has one.
  std::vector<TimedCase> cases;
  timing::Rule rule;
  int threads = 1;
  // Empty: all phases that the cases have.
  std::set<v1::Phase> phases;
  // If set, the baseline is built first, with these sizes of the subject. Memory placement biases
  // an instance's speed, and swapping the order between rounds reverses that bias.
  std::optional<google::protobuf::Map<std::string, int64_t>> baseline_first;

  bool two_processes() const { return cases.front().executor != cases.back().executor; }
};

struct Round {
  // One for each case, unless there is a failure.
  std::vector<v1::Result> results;
  // For each phase that both cases have.
  std::map<v1::Phase, Interval> ratios;
  // The verdict that ended the round: a skip, a wrong output, a crash.
  std::optional<v1::Result> failure;
};

Round TimeRound(const RoundPlan& plan);

}  // namespace gradgate
