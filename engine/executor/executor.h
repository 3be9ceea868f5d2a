// Answers a worker's requests: the only place where tensors and users' code live. Not thread-safe.
#pragma once

#include <string>

#include "engine/executor/library.h"
#include "engine/runner/progress.h"
#include "engine/timing/active_timings.h"
#include "proto/job.pb.h"

namespace gradgate {

class Executor {
 public:
  Executor(Loaders loaders, ProgressListener listener);

  v1::ExecutorReply Answer(const v1::ExecutorRequest& request);

 private:
  void List(const std::string& selector, const std::vector<Library::Match>& matches,
            v1::JobOutcome& outcome) const;
  // Leaves `result` without a verdict if the reply needs none.
  void Dispatch(const v1::ExecutorRequest& request, v1::ExecutorReply& reply, v1::Result& result);
  // Checks the case, or prepares it to be timed. Returns whether it has modes.
  bool Perform(const v1::ExecutorRequest& request, const Case& chosen, v1::Result& result);
  void PrepareTiming(int side, const Case& chosen, const Setting& setting, v1::Result& result);
  Setting SettingFor(const v1::ExecutorRequest& request, const Case& chosen) const;

  Library library_;
  const ProgressListener listener_;
  v1::ExecutorRequest::Setup setup_;
  absl::Status setup_status_;
  timing::ActiveTimings timings_;
};

}  // namespace gradgate
