// Runs one executor process, and turns its crash or timeout into a verdict. Not thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/job.pb.h"
#include "worker/process.h"

namespace gradgate {

class Supervisor {
 public:
  // Called at least every 100 ms while waiting. Returning false kills the executor.
  using StillWanted = std::function<bool()>;

  // The executor's reply; or, if it gave none, a result with the verdict, its cause, and whatever
  // the executor had found by then.
  using Answer = std::variant<v1::ExecutorReply, v1::Result>;

  // The executor may use `threads` cores, unless OMP_NUM_THREADS says otherwise. It is killed when
  // it and its children hold more than `memory_limit` bytes, unless that is zero.
  Supervisor(std::vector<std::string> command, int threads, int64_t memory_limit = 0);

  // Starts an executor without waiting for it, unless one is starting or ready.
  void Launch();

  // Launches, and waits until the executor is ready. The error is a message for the user: if the
  // executor rejects its Python or PyTorch, it is just the line that the executor printed.
  absl::StatusOr<v1::ExecutorReply::Ready> AwaitReady(const StillWanted& wanted);

  // Sends one request to the ready executor. It is killed if it gives no reply within `timeout`, or
  // reports no progress for as long as `silence`. Time while this process is suspended is not
  // counted.
  Answer Ask(const v1::ExecutorRequest& request, absl::Duration timeout, const StillWanted& wanted,
             absl::Duration silence = absl::InfiniteDuration());

  // If the last request ran out of memory at sizes that the checker chose, those. Otherwise empty.
  const v1::ExecutorRequest::Point& too_large() const { return too_large_; }

  // An idle executor sends nothing, so any event on its socket means that it has died.
  bool ready() const {
    return process_ && !starting_ && process_->Wait({}) == Process::Event::kNone;
  }
  // The build of the last executor that was ready.
  const std::string& torch_build() const { return description_.torch_build(); }

  void Stop() { process_.reset(); }

  // As in Process. They do nothing if no executor is running.
  void Signal(int signal) const {
    if (process_) process_->Signal(signal);
  }
  void PinToCore(int core) const {
    if (process_) process_->PinToCore(core);
  }

 private:
  Answer AwaitReply(std::string stage, absl::Duration timeout, absl::Duration silence,
                    const StillWanted& wanted);
  v1::Result TimeOut(absl::Duration limit, const std::string& stage);
  // Kills the executor, and returns a result with the end of its output.
  v1::Result Kill(v1::Verdict verdict, const std::string& message);
  v1::Result DescribeExit(const std::string& stage);
  // Returns a result if it has killed the executor.
  std::optional<v1::Result> EnforceMemoryLimit(const std::string& stage);

  const std::vector<std::string> command_;
  const int threads_;
  const int64_t memory_limit_;
  absl::Time next_memory_check_;
  std::unique_ptr<Process> process_;
  absl::Status spawn_status_;
  // The process has not sent its first reply yet.
  bool starting_ = false;
  v1::ExecutorReply::Ready description_;
  // The latest that the executor has said of the current request.
  v1::Result so_far_;
  v1::ExecutorRequest::Point swept_, too_large_;
};

}  // namespace gradgate
