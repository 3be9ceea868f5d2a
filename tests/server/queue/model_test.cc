// The queue against a plain model of it. Workers lease, report, repeat requests, use each
// other's leases, lose answers, disconnect and stop calling. Runs start and are cancelled, and the
// coordinator restarts. After every step the two must agree.
#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "tests/server/queue_fixture.h"

namespace gradgate {
namespace {

constexpr int kSteps = 700;
constexpr int kWorkers = 4;

class ModelTest : public QueueTest, public ::testing::WithParamInterface<unsigned> {
 protected:
  // A run's id, and a subject or, for its discovery, nothing.
  using Key = std::pair<std::string, std::string>;

  struct Job {
    std::string device;
    int holder = -1;
    uint64_t token = 0;
    absl::Time expires;
    int losses = 0;
  };
  struct Plan {
    std::string device;
    int subjects = 0;
    bool cancelled = false;
    // The message of each subject's result.
    std::map<std::string, std::string> results;
  };
  struct Grant {
    std::string run;
    Lease lease;
    int worker = 0;
  };

  int Below(size_t bound) { return static_cast<int>(random_() % bound); }

  // Only the first has a GPU.
  static v1::WorkRequest Worker(int worker) {
    return worker == 0 ? From("0", {"cpu", "cuda"}) : From(std::to_string(worker));
  }
  static bool Fits(int worker, const Job& job) {
    return job.holder < 0 && (worker == 0 || job.device != "cuda");
  }

  // The job, if `worker` holds it by this grant.
  Job* Held(const Grant& grant, int worker) {
    const auto found = jobs_.find({grant.run, grant.lease.job().subject()});
    const bool held = found != jobs_.end() && found->second.holder == worker &&
                      found->second.token == grant.lease.attempt().token();
    return held ? &found->second : nullptr;
  }

  void Submit() {
    const int number = Below(runs_.size() + 2);
    v1::SubmitRunRequest request = Request();
    request.set_request_id(std::to_string(number));
    request.mutable_spec()->add_devices(number % 3 == 0 ? "cuda" : "cpu");
    const std::string id = Call(SubmitRun, request).value().id();
    // A cancelled run gives up its request id.
    if (submitted_.contains(number) && runs_[submitted_[number]].cancelled) {
      ASSERT_NE(id, submitted_[number]);
      submitted_.erase(number);
    }
    const auto [known, fresh] = submitted_.try_emplace(number, id);
    ASSERT_EQ(id, known->second);
    if (!fresh) return;
    runs_[id] = {.device = request.spec().devices(0), .subjects = 1 + Below(12)};
    jobs_[{id, ""}] = {};
  }

  void Cancel() {
    v1::CancelRunRequest request;
    request.set_run(std::next(submitted_.begin(), Below(submitted_.size()))->second);
    Call(CancelRun, request).value();
    runs_[request.run()].cancelled |=
        std::erase_if(jobs_, [&](const auto& job) { return job.first.first == request.run(); }) > 0;
  }

  void Ask(int worker) {
    v1::WorkRequest request = Worker(worker);
    request.set_want(1 + Below(4));
    const v1::WorkResponse response = Call(Work, request).value();
    ASSERT_LE(response.leases_size(), request.want());
    ASSERT_EQ(response.leases().empty(), std::ranges::none_of(jobs_, [&](const auto& job) {
                return Fits(worker, job.second);
              }));
    for (const auto& lease : response.leases()) {
      Job& job = jobs_.at({response.run(), lease.job().subject()});
      ASSERT_TRUE(Fits(worker, job));
      ASSERT_TRUE(job.losses == 0 || response.leases_size() == 1);
      job = {job.device, worker, lease.attempt().token(), now_ + kLeaseDuration, job.losses};
      grants_.push_back({response.run(), lease, worker});
    }
  }

  void Finish(const Grant& grant, int worker) {
    const std::string& subject = grant.lease.job().subject();
    Plan& run = runs_.at(grant.run);
    const std::string mark = absl::StrCat("report ", ++reports_);
    v1::JobOutcome outcome = subject.empty() ? Discovered(run.subjects) : Passing(grant.lease);
    if (!subject.empty()) outcome.mutable_results(0)->set_message(mark);
    Report(Worker(worker), grant.lease, outcome);
    if (Held(grant, worker) == nullptr) return;
    jobs_.erase({grant.run, subject});
    if (!subject.empty()) run.results[subject] = mark;
    for (const v1::Subject& found : outcome.subjects())
      jobs_[{grant.run, found.name()}] = {run.device};
  }

  void Heartbeat(const Grant& grant, int worker, bool missed_answer) {
    v1::WorkRequest request = Worker(worker);
    *request.add_held() = grant.lease.attempt();
    Job* job = Held(grant, worker);
    // A slot that has missed an answer names only what it does hold.
    request.set_missed_answer(missed_answer && job != nullptr);
    ASSERT_EQ(Call(Work, request).value().revoked().empty(), job != nullptr);
    if (job == nullptr) return;
    if (job->expires < now_ + kLeaseDuration - kRenewalInterval)
      job->expires = now_ + kLeaseDuration;
    for (auto& [key, other] : jobs_) {
      if (missed_answer && other.holder == worker && &other != job) other.holder = -1;
    }
  }

  void Release(const Grant& grant, int worker) {
    v1::WorkRequest request = Worker(worker);
    *request.add_released() = grant.lease.attempt();
    Call(Work, request).value();
    if (Job* job = Held(grant, worker)) job->holder = -1;
  }

  void Drop(int worker) {
    Disconnect(Worker(worker));
    disconnects_.emplace(now_ + kDisconnectGrace, worker);
    for (auto& [key, job] : jobs_) {
      if (job.holder == worker) job.expires = std::min(job.expires, now_ + kDisconnectGrace);
    }
  }

  void Restart() {
    maintenance_ = std::make_unique<Maintenance>(*database_);
    disconnects_.clear();
    listening_since_ = now_ + absl::Seconds(1);
  }

  void PassASecond() {
    Pass(absl::Seconds(1));
    std::set<int> disconnected;
    for (; !disconnects_.empty() && disconnects_.begin()->first < now_;
         disconnects_.erase(disconnects_.begin())) {
      disconnected.insert(disconnects_.begin()->second);
    }
    for (auto& [key, job] : jobs_) {
      if (job.holder < 0 || job.expires >= now_) continue;
      if (now_ - listening_since_ < kLeaseDuration && !disconnected.contains(job.holder)) continue;
      if (++job.losses == kMaxLosses) {
        runs_[key.first].results[key.second] = absl::StrCat(
            "set aside: 3 workers were lost while they held this job, last ", job.holder);
      }
      job.holder = -1;
    }
    std::erase_if(jobs_, [](const auto& job) { return job.second.losses == kMaxLosses; });
  }

  void Step() {
    const int choice = Below(100);
    if (choice < 4 || runs_.empty()) return Submit();
    if (choice < 5) return Cancel();
    if (choice < 6) return Restart();
    if (choice < 14) return Drop(Below(kWorkers));
    if (choice < 32) return PassASecond();
    if (choice < 58 || grants_.empty()) return Ask(Below(kWorkers));
    const Grant grant = grants_[grants_.size() - 1 - Below(std::min<size_t>(grants_.size(), 10))];
    const int worker = Below(8) == 0 ? Below(kWorkers) : grant.worker;
    if (choice < 84) return Finish(grant, worker);
    if (choice < 96) return Heartbeat(grant, worker, choice >= 94);
    Release(grant, worker);
  }

  void ExpectTheSameDepths() {
    std::map<std::pair<std::string, bool>, int64_t> expected, actual;
    for (const auto& [key, job] : jobs_) ++expected[{job.device, job.holder >= 0}];
    for (const db::QueueDepth& depth : Depths()) {
      if (depth.queued != 0) actual[{depth.device, false}] = depth.queued;
      if (depth.leased != 0) actual[{depth.device, true}] = depth.leased;
    }
    ASSERT_EQ(actual, expected);
  }

  std::mt19937 random_{GetParam()};
  std::map<std::string, Plan> runs_;
  std::map<int, std::string> submitted_;
  std::map<Key, Job> jobs_;
  std::vector<Grant> grants_;
  std::multimap<absl::Time, int> disconnects_;
  absl::Time listening_since_ = now_ + absl::Seconds(1);
  int reports_ = 0;
};

TEST_P(ModelTest, EveryJobGetsExactlyTheOneResultThatTheModelSays) {
  for (int step = 0; step < kSteps; ++step) {
    ASSERT_NO_FATAL_FAILURE(Step()) << "step " << step;
    ASSERT_NO_FATAL_FAILURE(ExpectTheSameDepths()) << "step " << step;
  }
  for (int round = 0; !jobs_.empty(); ++round) {
    ASSERT_LT(round, 1000);
    PassASecond();
    grants_.clear();
    ASSERT_NO_FATAL_FAILURE(Ask(0));
    for (const Grant& grant : grants_) Finish(grant, 0);
  }
  ExpectTheSameDepths();
  for (const auto& [id, expected] : runs_) {
    const v1::Run run = Read(id);
    EXPECT_EQ(run.state(), expected.cancelled ? v1::STATE_CANCELLED : v1::STATE_FINISHED);
    std::vector<std::pair<std::string, std::string>> results;
    for (const v1::Result& result : run.results())
      results.emplace_back(result.subject(), result.message());
    EXPECT_THAT(results, ::testing::UnorderedElementsAreArray(expected.results));
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, ModelTest, ::testing::Range(0U, 8U));

}  // namespace
}  // namespace gradgate
