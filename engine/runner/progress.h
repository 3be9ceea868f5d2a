// Tells the executor's supervisor what is being done and what has been found, so that a crash or a
// timeout loses neither. The clock decides only how often it is told. Not thread-safe.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "engine/boundary/subject.h"
#include "proto/run.pb.h"

namespace gradgate {

// As in ExecutorReply.
struct Progress {
  std::string stage;
  Sizes swept_sizes;
  std::optional<v1::Result> so_far;
};

using ProgressListener = std::function<void(const Progress&)>;

class ProgressReporter {
 public:
  // `listener` may be empty.
  ProgressReporter(ProgressListener listener, std::function<v1::Result()> so_far);

  void Begin(std::string stage, Sizes swept_sizes);
  // Says that the stage goes on, if that has not been said for a while.
  void Continue();
  // Sends the result so far at once.
  void Flush();

 private:
  void Send(bool with_result);

  const ProgressListener listener_;
  const std::function<v1::Result()> so_far_;
  Progress progress_;
  absl::Time last_sent_, last_result_ = absl::InfiniteFuture();
};

}  // namespace gradgate
