// Builds one case, or two to be timed in turns, and takes their samples.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "worker/executors.h"
#include "worker/sampling.h"

namespace gradgate {

// A case, and the executor that it is to run in.
struct Contender {
  Executors* executors = nullptr;
  Executors::Host host = Executors::Host::kNative;
  v1::Task task;

  Supervisor& supervisor() const { return executors->supervisor(host); }
};

struct RoundPlan {
  // The subject, and its baseline if it has one.
  std::vector<Contender> contenders;
  timing::Rule rule;
  int threads = 1;
  // Empty: all that the contenders have.
  std::set<v1::Phase> phases;
  // Where an instance's memory lies changes its speed. Building the two in the other order turns
  // that luck around. Needs the subject's sizes.
  std::optional<google::protobuf::Map<std::string, int64_t>> baseline_first;

  bool two_processes() const {
    return &contenders.front().supervisor() != &contenders.back().supervisor();
  }
};

struct Round {
  // Of each contender, unless there is a failure.
  std::vector<v1::Result> results;
  // For each phase that two contenders share.
  std::map<v1::Phase, Interval> ratios;
  // The verdict that ended the round: a skip, a wrong output, a crash.
  std::optional<v1::Result> failure;
};

Round TimeRound(const RoundPlan& plan);

}  // namespace gradgate
