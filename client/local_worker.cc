#include "client/local_worker.h"

#include <algorithm>

#include "common/selector.h"
#include "common/steps.h"

namespace gradgate {
namespace {

// Each slot loads PyTorch. For a usual command, more slots than this cost more time than they save.
constexpr int kMaxDefaultSlots = 8;

int DefaultSlots(v1::Action action) {
  const bool checking = action == v1::ACTION_CHECK || action == v1::ACTION_SUITE;
  return checking ? std::min(UsableCores(), kMaxDefaultSlots) : 1;
}

// One subject in one dtype is usually one job, which only one slot can work on.
bool LikelyOneJob(const v1::RunSpec& spec) {
  if (spec.selectors_size() != 1 || spec.dtypes_size() != 1) return false;
  const absl::StatusOr<Selector> selector = Selector::Parse(spec.selectors(0));
  return selector.ok() && selector->subject.find_first_of("*?[") == std::string::npos;
}

}  // namespace

std::unique_ptr<Worker> LaunchLocalWorker(const v1::RunSpec& spec, const std::string& pool,
                                          const ExecutorOptions& executors,
                                          const std::stop_token& interrupt) {
  Worker::Options options{
      .python = executors.python,
      .slots = executors.slots > 0 ? executors.slots : DefaultSlots(spec.options().action()),
      .labels = {spec.worker_labels().begin(), spec.worker_labels().end()},
      .pool = pool,
      .first_slot_first = LikelyOneJob(spec),
      .against_python = StepOf(spec, 0).against_python()};
  // The worker claims every label that the run asks for, except for another PyTorch.
  options.labels.erase("torch");
  return std::make_unique<Worker>(std::move(options), interrupt);
}

}  // namespace gradgate
