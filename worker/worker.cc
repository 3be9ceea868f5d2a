#include "worker/worker.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <future>

#include "absl/strings/str_cat.h"
#include "proto/status_macros.h"
#include "worker/slot.h"

namespace gradgate {
namespace {

v1::Worker Describe(const Worker::Options& options, const v1::ExecutorReply::Ready& ready) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  v1::Worker worker;
  worker.set_id(absl::StrCat(host.data(), "-", getpid()));
  worker.set_slots(options.slots);
  worker.set_pool(options.pool);
  worker.mutable_labels()->insert(options.labels.begin(), options.labels.end());
  *worker.mutable_devices() = ready.devices();
  worker.set_torch_build(ready.torch_build());
  return worker;
}

}  // namespace

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Worker::Worker(const std::stop_token& stop)
    : forward_stop_(stop, [this] { stop_.request_stop(); }) {}

absl::StatusOr<std::unique_ptr<Worker>> Worker::Start(const Connection& connection,
                                                      const Options& options,
                                                      const std::stop_token& stop) {
  std::unique_ptr<Worker> worker(new Worker(stop));
  std::vector<std::future<absl::StatusOr<v1::Worker>>> descriptions;
  for (int index = 0; index < options.slots; ++index) {
    std::promise<absl::StatusOr<v1::Worker>> described;
    descriptions.push_back(described.get_future());
    worker->threads_.emplace_back(
        [=, described = std::move(described), token = worker->stop_.get_token()]() mutable {
          Slot slot(connection,
                    {.commands = options.commands,
                     .slot = index,
                     .threads = std::max(1, UsableCores() / options.slots),
                     .use_origin = !options.pool.empty()},
                    token, options.observer);
          const auto ready = slot.Warm();
          if (!ready.ok()) return described.set_value(ready.status());
          const v1::Worker description = Describe(options, *ready);
          described.set_value(description);
          slot.Serve(description);
        });
  }
  ASSIGN_OR_RETURN(worker->description_, descriptions.front().get());
  return worker;
}

}  // namespace gradgate
