// An executor with no PyTorch, for tests of the fleet: `gradgate worker --python` this program.
//
// The selector `jobs.N` finds N numbered subjects, and any other finds itself. Each passes, with a
// message that says when its run's discovery and it began. The subject `poison` kills its worker.
// Each start is added to the file STAND_IN_LOG. The file STAND_IN_PACE holds the milliseconds that
// a job takes, a number, and the milliseconds of the jobs below that number.
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/frames.h"
#include "common/verdicts.h"

namespace gradgate {
namespace {

void Discover(std::string_view selector, v1::JobOutcome& outcome) {
  int count = 1;
  const bool many = absl::SimpleAtoi(absl::StripPrefix(selector, "jobs."), &count);
  for (int i = 0; i < (many ? count : 1); ++i) {
    v1::Subject& subject = *outcome.add_subjects();
    subject.set_name(many ? absl::StrCat("job.", i) : std::string(selector));
    subject.add_cases("default");
    subject.add_dtypes(v1::DTYPE_FLOAT64);
  }
}

void Perform(const v1::Task& task, int64_t now) {
  if (const char* log = std::getenv("STAND_IN_LOG")) {
    std::ofstream(log, std::ios::app)
        << absl::StrCat(getppid(), " ", task.subject(), " ", now, "\n");
  }
  if (task.subject() == "poison") kill(getppid(), SIGKILL);
  int milliseconds = 0, bound = 0, below_bound = 0, number = 0;
  if (const char* pace = std::getenv("STAND_IN_PACE")) {
    std::ifstream(pace) >> milliseconds >> bound >> below_bound;
  }
  if (absl::SimpleAtoi(absl::StripPrefix(task.subject(), "job."), &number) && number < bound) {
    milliseconds = below_bound;
  }
  pollfd worker{kExecutorSocket, POLLRDHUP};
  poll(&worker, 1, milliseconds);
}

void Serve() {
  v1::ExecutorReply reply;
  reply.mutable_ready()->add_devices("cpu");
  reply.mutable_ready()->set_torch_build("0.11.0+none");
  int64_t discovered = 0;
  for (v1::ExecutorRequest request;
       WriteFrame(kExecutorSocket, reply) && ReadFrame(kExecutorSocket, request);) {
    const int64_t now = absl::ToUnixMicros(absl::FromChrono(std::chrono::system_clock::now()));
    reply.Clear();
    if (request.has_discover()) {
      discovered = now;
      Discover(request.discover(), *reply.mutable_outcome());
      continue;
    }
    Perform(request.task(), now);
    reply.set_modeless(true);
    *reply.mutable_outcome()->add_results() =
        ResultOf(request.task(), v1::VERDICT_PASS, absl::StrCat(discovered, " ", now));
  }
}

}  // namespace
}  // namespace gradgate

int main() { gradgate::Serve(); }
