#include "worker/worker.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

constexpr absl::Duration kAttendPause = absl::Milliseconds(100);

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

Worker::Worker(const Connection& connection, const Options& options, const std::stop_token& stop)
    : drain_timeout_(options.drain_timeout),
      crew_{.connection = connection, .observer = options.observer},
      forward_stop_(stop, [this] {
        crew_.drain.request_stop();
        if (drain_timeout_ == absl::ZeroDuration()) crew_.stop.request_stop();
      }) {}

Worker::~Worker() {
  crew_.drain.request_stop();
  const auto deadline = absl::ToChronoTime(absl::Now() + drain_timeout_);
  for (const std::future<void>& slot : slots_) slot.wait_until(deadline);
  crew_.stop.request_stop();
}

absl::StatusOr<std::unique_ptr<Worker>> Worker::Start(const Connection& connection,
                                                      const Options& options,
                                                      const std::stop_token& stop) {
  std::unique_ptr<Worker> worker(new Worker(connection, options, stop));
  std::vector<std::future<absl::StatusOr<v1::Worker>>> descriptions;
  for (int index = 0; index < options.slots; ++index) {
    std::promise<absl::StatusOr<v1::Worker>> described;
    descriptions.push_back(described.get_future());
    worker->slots_.push_back(std::async(
        std::launch::async, [=, described = std::move(described), crew = &worker->crew_]() mutable {
          Slot slot(*crew, {.commands = options.commands,
                            .slot = index,
                            .threads = std::max(1, UsableCores() / options.slots),
                            .use_origin = !options.pool.empty(),
                            .memory_limit = options.memory_limit});
          const auto ready = slot.Warm();
          if (!ready.ok()) return described.set_value(ready.status());
          const v1::Worker description = Describe(options, *ready);
          crew->last_busy = absl::ToUnixMicros(absl::Now());
          described.set_value(description);
          slot.Serve(description);
        }));
  }
  ASSIGN_OR_RETURN(worker->description_, descriptions.front().get());
  // A private pool's coordinator is in the same process, and dies with it.
  if (options.pool.empty()) {
    worker->attendance_ = std::jthread(std::bind_front(&Worker::Attend, worker.get()));
  }
  return worker;
}

void Worker::Attend(const std::stop_token& stop) const {
  while (!stop.stop_requested()) {
    // The slots meet the same errors, and report them.
    crew_.connection.Attend(description_, stop).IgnoreError();
    if (!stop.stop_requested()) absl::SleepFor(kAttendPause);
  }
}

absl::Duration Worker::IdleTime() const {
  if (crew_.busy > 0) return absl::ZeroDuration();
  return absl::Now() - absl::FromUnixMicros(crew_.last_busy);
}

}  // namespace gradgate
