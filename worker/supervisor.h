// Keeps one executor warm, and turns its death or silence into a verdict. Not thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "proto/job.pb.h"
#include "worker/process.h"

namespace gradgate {

class Supervisor {
 public:
  // Called about every 100 ms while waiting. Returns whether the answer is still wanted.
  using Pulse = std::function<bool()>;

  // The executor's reply; or, if it gave none, a result that holds only the verdict and its cause.
  using Answer = std::variant<v1::ExecutorReply, v1::Result>;

  // The executor may use `threads` cores, unless OMP_NUM_THREADS says otherwise. It is ended when
  // it and its children hold more than `memory_limit` bytes, unless that is zero.
  Supervisor(std::vector<std::string> command, int threads, int64_t memory_limit = 0);

  // Starts an executor, unless one is running, and waits until it is ready.
  Answer Warm(const Pulse& pulse);

  // Sends one request to the warm executor. One that gives no answer is ended.
  Answer Ask(const v1::ExecutorRequest& request, absl::Duration timeout, const Pulse& pulse);

  // Whether an executor is running. An idle one has nothing to say, so any event is its death.
  bool warm() const { return process_ && process_->Wait({}) == Process::Event::kNone; }
  const std::string& torch_build() const { return ready_.ready().torch_build(); }
  void Retire() { process_.reset(); }

  // As Process's, for the running executor if there is one.
  void Signal(int signal) const {
    if (process_) process_->Signal(signal);
  }
  void Confine(int core) const {
    if (process_) process_->Confine(core);
  }

 private:
  Answer Await(std::string stage, absl::Duration timeout, const Pulse& pulse);
  v1::Result Bury(v1::Verdict verdict, const std::string& message);
  v1::Result Autopsy(const std::string& stage);
  // The result that ends an executor that is over its limit. Looks at most 50 times a second.
  std::optional<v1::Result> Weigh(const std::string& stage);

  const std::vector<std::string> command_;
  const int threads_;
  const int64_t memory_limit_;
  absl::Time next_weighing_;
  std::unique_ptr<Process> process_;
  v1::ExecutorReply ready_;
};

}  // namespace gradgate
