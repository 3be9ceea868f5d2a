#include "worker/worker.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/status_macros.h"
#include "worker/installation.h"

namespace gradgate {
namespace {

constexpr absl::Duration kAttendPause = absl::Milliseconds(100);

absl::StatusOr<v1::Worker> Describe(const Worker::Options& options,
                                    const absl::StatusOr<v1::ExecutorReply::Ready>& ready) {
  RETURN_IF_ERROR(ready.status());
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  v1::Worker worker;
  worker.set_id(absl::StrCat(host.data(), "-", getpid()));
  worker.set_slots(options.slots);
  worker.set_pool(options.pool);
  worker.mutable_labels()->insert(options.labels.begin(), options.labels.end());
  *worker.mutable_devices() = ready->devices();
  worker.set_torch_build(ready->torch_build());
  return worker;
}

}  // namespace

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Worker::Worker(Options options, const std::stop_token& stop)
    : options_(std::move(options)),
      shared_{.observer = options_.observer},
      forward_stop_(stop,
                    [this] {
                      shared_.drain.request_stop();
                      if (options_.drain_timeout == absl::ZeroDuration())
                        shared_.stop.request_stop();
                    }),
      description_(described_.get_future()),
      connection_known_(connected_.get_future()) {
  for (int index = 0; index < options_.slots; ++index) {
    slots_.push_back(std::async(std::launch::async, &Worker::RunSlot, this, index));
  }
}

Worker::~Worker() {
  shared_.drain.request_stop();
  if (!shared_.connection) connected_.set_value();
  const auto deadline = absl::ToChronoTime(absl::Now() + options_.drain_timeout);
  for (const std::future<void>& slot : slots_) slot.wait_until(deadline);
  shared_.stop.request_stop();
}

void Worker::RunSlot(int index) {
  if (index > 0 && options_.first_slot_first && !AwaitDescription().ok()) return;
  Slot slot(shared_, {.command = ExecutorCommand(options_.python),
                      .slot = index,
                      .threads = std::max(1, UsableCores() / options_.slots),
                      .use_origin = !options_.pool.empty(),
                      .memory_limit = options_.memory_limit});
  const auto ready = slot.Start(options_.against_python);
  if (index == 0) described_.set_value(Describe(options_, ready));
  if (!ready.ok()) return;
  connection_known_.wait();
  if (shared_.connection) slot.Serve(*AwaitDescription());
}

absl::Status Worker::Connect(const Connection& connection) {
  RETURN_IF_ERROR(AwaitDescription().status());
  shared_.connection = std::make_unique<Connection>(connection);
  shared_.last_busy = absl::ToUnixMicros(absl::Now());
  connected_.set_value();
  // A private pool's coordinator is in the same process, and dies with it.
  if (options_.pool.empty()) attendance_ = std::jthread(std::bind_front(&Worker::Attend, this));
  return absl::OkStatus();
}

void Worker::Attend(const std::stop_token& stop) const {
  while (!stop.stop_requested()) {
    // The slots get the same errors, and report them.
    shared_.connection->Attend(*AwaitDescription(), stop).IgnoreError();
    if (!stop.stop_requested()) absl::SleepFor(kAttendPause);
  }
}

absl::Status Worker::LastingFailure() const {
  const std::scoped_lock lock(shared_.mutex);
  return shared_.lasting_failure;
}

absl::Duration Worker::IdleTime() const {
  if (shared_.busy > 0) return absl::ZeroDuration();
  return absl::Now() - absl::FromUnixMicros(shared_.last_busy);
}

}  // namespace gradgate
