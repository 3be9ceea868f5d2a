// The parts of the fleet's benchmarks that Python would be too slow for.
//
//   fleet_load latency ADDRESS ROUNDS        microseconds from each submit to its two jobs' starts
//   fleet_load fill STORE RESULTS JOBS       a store with that many of each; prints two runs' ids
//   fleet_load workers ADDRESS N SECONDS     N workers whose jobs take SECONDS, until it is killed
#include <chrono>
#include <iostream>
#include <sstream>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "client/home.h"
#include "common/secrets.h"
#include "common/verdicts.h"
#include "server/queue/leases.h"
#include "server/queue/run_record.h"
#include "server/queue/runs.h"
#include "server/store/schema.h"
#include "server/store/store.h"

namespace gradgate {
namespace {

// As many results as a sweep of the catalogue has, and as a check of a few modules has.
constexpr int kSweep = 10'000;
constexpr int kUsualRun = 500;
constexpr int kCasesPerSubject = 20;

v1::SubmitRunRequest Request(const std::string& selector) {
  v1::SubmitRunRequest request;
  request.mutable_spec()->add_selectors(selector);
  request.mutable_spec()->add_dtypes(v1::DTYPE_FLOAT64);
  request.mutable_spec()->mutable_options()->set_action(v1::ACTION_CHECK);
  return request;
}

v1::WorkRequest WorkerNamed(const std::string& id) {
  v1::WorkRequest request;
  request.mutable_worker()->set_id(id);
  request.mutable_worker()->set_slots(1);
  request.mutable_worker()->add_devices("cpu");
  return request;
}

// Reports a result of the size that a check of the catalogue gives. Subjects and cases repeat from
// run to run, as they do from night to night.
void AddReport(const v1::WorkResponse::Lease& lease, v1::WorkRequest& request) {
  v1::WorkRequest::Report& report = *request.add_reports();
  *report.mutable_attempt() = lease.attempt();
  const int number = std::stoi(lease.job().subject()) % kSweep;
  v1::Result& result = *report.mutable_outcome()->add_results() =
      ResultOf(TaskOf(lease.job(), absl::StrCat("case", number % kCasesPerSubject), v1::MODE_TRAIN),
               v1::VERDICT_PASS, "");
  result.set_subject(absl::StrCat("nn.Module", number / kCasesPerSubject));
  result.set_seconds(0.02);
  result.set_worker(request.worker().id());
  result.mutable_fingerprint()->set_cpu(std::string(100, 'x'));
  for (int kind = v1::CHECK_FORWARD; kind <= v1::CHECK_PRECISION; ++kind) {
    v1::CheckResult& check = *result.add_checks();
    check.set_kind(static_cast<v1::Check>(kind));
    check.set_verdict(v1::VERDICT_PASS);
    check.set_seconds(0.002);
    check.set_resolution(1e-8);
    check.set_error(1e-10);
    check.set_probes(10);
    check.set_forward_calls(200);
  }
}

void Latency(const Connection& connection, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    absl::SleepFor(absl::Milliseconds(30));
    const int64_t submitted =
        absl::ToUnixMicros(absl::FromChrono(std::chrono::system_clock::now()));
    v1::WatchRunRequest watch;
    v1::SubmitRunRequest request = Request("one");
    request.set_request_id(RandomId());
    watch.set_run(connection.SubmitRun(request).value().id());
    watch.set_wait_seconds(10);
    std::istringstream times(connection.WatchRun(watch)->run().results(0).message());
    for (int64_t started = 0; times >> started;) std::cout << started - submitted << ' ';
    std::cout << '\n';
  }
}

class Filler {
 public:
  explicit Filler(const std::string& url) : database_(OpenDatabase(url).value()) {
    CHECK_OK(Migrate(*database_));
  }

  // Submits and discovers a run, through the queue's own code.
  std::string Queue(int jobs) {
    std::string id;
    Write([&](Transaction& store) {
      id = SubmitRun(store, Request("*"), store.now()).value().id();
      v1::WorkRequest request = WorkerNamed("filler");
      request.set_want(1);
      const v1::Attempt discovery = Work(store, request).leases(0).attempt();
      v1::WorkRequest::Report& report = *request.add_reports();
      *report.mutable_attempt() = discovery;
      for (int i = 0; i < jobs; ++i) {
        v1::Subject& subject = *report.mutable_outcome()->add_subjects();
        subject.set_name(std::to_string(i));
        subject.add_cases("default");
      }
      request.set_want(0);
      Work(store, request);
    });
    return id;
  }

  std::string Finished(int jobs) {
    std::string id = Queue(jobs);
    Write([&](Transaction& store) {
      v1::WorkRequest request = WorkerNamed("filler");
      request.set_want(1000);
      do {
        const v1::WorkResponse response = Work(store, request);
        request.clear_reports();
        for (const auto& lease : response.leases()) AddReport(lease, request);
      } while (!request.reports().empty());
    });
    return id;
  }

  // A new run with the rows of a finished one, which is much faster than running it.
  void Clone(const std::string& id) {
    Write([&](Transaction& store) {
      const db::RunRow model = db::FindRun(store, id).value();
      RunRecord run =
          RunRecord::Create(store, db::LoadSpec(store, model.number), {}, store.now()).value();
      run.End(v1::STATE_FINISHED, "", store.now());
      v1::Run summary = model.summary;
      summary.set_id(run.summary().id());
      db::UpdateSummary(store, run.number(), summary);
      store.Run("INSERT INTO results SELECT $2, position, key, result FROM results WHERE run = $1",
                {model.number, run.number()});
    });
  }

 private:
  static v1::WorkResponse Work(Transaction& store, const v1::WorkRequest& request) {
    return WorkAs(LeaseHolder::Of("0", request.worker()), store, request, store.now()).value();
  }

  void Write(const std::function<void(Transaction&)>& body) {
    CHECK_OK(database_->Transact(Database::Access::kWrite, [&](Transaction& store) {
      body(store);
      return absl::OkStatus();
    }));
  }

  const std::unique_ptr<Database> database_;
};

void Fill(const std::string& url, int results, int jobs) {
  Filler filler(url);
  const std::string usual = filler.Finished(kUsualRun), sweep = filler.Finished(kSweep);
  for (int stored = kSweep; stored < results; stored += kSweep) filler.Clone(sweep);
  for (int queued = 0; queued < jobs; queued += kSweep) filler.Queue(kSweep);
  std::cout << usual << ' ' << sweep << '\n';
}

// Calls as a real slot does, on a connection of its own.
void SimulateWorker(const std::string& address, int number, absl::Duration job_time) {
  const Connection connection = ConnectTo(address).value();
  v1::WorkRequest request = WorkerNamed(absl::StrCat("simulated-", number));
  const std::jthread attendance([&, worker = request.worker()] {
    for (;; absl::SleepFor(absl::Milliseconds(100))) connection.Attend(worker, {}).IgnoreError();
  });
  request.set_wait_seconds(1);
  std::optional<v1::WorkResponse::Lease> held;
  for (absl::Time done;;) {
    if (held && absl::Now() >= done) {
      AddReport(*held, request);
      held.reset();
    }
    request.clear_held();
    if (held) *request.add_held() = held->attempt();
    request.set_want(held ? 0 : 1);
    const auto response = connection.Work(request);
    request.set_missed_answer(!response.ok());
    if (!response.ok() || !response->revoked().empty()) {
      std::cout << absl::StrCat(response.ok() ? "revoked" : response.status().message(), "\n")
                << std::flush;
    }
    if (response.ok()) request.clear_reports();
    if (response.ok() && !response->leases().empty()) {
      held = response->leases(0);
      request.set_known_run(response->run());
      done = absl::Now() + job_time;
    }
    const absl::Duration heartbeat = absl::Milliseconds(500);
    absl::SleepFor(!response.ok() ? heartbeat
                   : held         ? std::min(heartbeat, done - absl::Now())
                                  : absl::ZeroDuration());
  }
}

}  // namespace
}  // namespace gradgate

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "latency") {
    gradgate::Latency(gradgate::ConnectTo(words.at(1)).value(), std::stoi(words.at(2)));
  } else if (words.at(0) == "fill") {
    gradgate::Fill(words.at(1), std::stoi(words.at(2)), std::stoi(words.at(3)));
  } else {
    const int count = std::stoi(words.at(2));
    const absl::Duration job_time = absl::Seconds(std::stod(words.at(3)));
    std::vector<std::jthread> workers;
    for (int number = 0; number < count; ++number) {
      workers.emplace_back(gradgate::SimulateWorker, words.at(1), number, job_time);
      absl::SleepFor(job_time / count);
    }
  }
}
