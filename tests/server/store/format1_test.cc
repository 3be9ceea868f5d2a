// A store that the first release (commit 8c3a8db, format 1) wrote must open whole. format1/ has the
// store, what that release printed from it, and the script that made both. On PostgreSQL the store
// is restored first, as `gradgate store restore` does.
#include <gmock/gmock.h>
#include <google/protobuf/json/json.h>
#include <google/protobuf/util/message_differencer.h>
#include <prometheus/text_serializer.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/bundle.h"
#include "common/outcome.h"
#include "report/formats.h"
#include "report/history_report.h"
#include "report/phrases.h"
#include "report/text_report.h"
#include "server/auth/tokens.h"
#include "server/regression/history.h"
#include "server/schedule/schedules.h"
#include "server/web/metrics.h"
#include "server/web/site.h"
#include "tests/server/queue_fixture.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

const fs::path kFolder = "tests/server/store/format1";

std::string CopyOfTheStore() {
  std::string file = NewFile();
  fs::copy_file(kFolder / "store.db", file);
  fs::permissions(file, fs::perms::owner_write, fs::perm_options::add);
  if (!OnPostgres()) return file;
  std::string url = NewStore();
  CHECK_OK(CopyStore(file, url));
  return url;
}

// By command.
std::map<std::string, std::string> ReadPrinted() {
  const std::string all =
      (std::ostringstream() << std::ifstream(kFolder / "printed.txt").rdbuf()).str();
  std::map<std::string, std::string> printed;
  for (const std::string_view entry : absl::StrSplit(all, "\n$ ", absl::SkipEmpty())) {
    printed.insert(
        std::pair<std::string, std::string>(absl::StrSplit(entry, absl::MaxSplits('\n', 1))));
  }
  return printed;
}

class Format1Test : public QueueTest {
 protected:
  Format1Test() : QueueTest(CopyOfTheStore()) {
    now_ = absl::FromUnixSeconds(std::stoll(printed_.at("now")));
  }

  template <typename Message>
  void ExpectJson(const std::string& command, const Message& actual) {
    Message expected;
    ASSERT_EQ(google::protobuf::json::JsonStringToMessage(printed_.at(command + " --format json"),
                                                          &expected),
              absl::OkStatus());
    std::string differences;
    google::protobuf::util::MessageDifferencer differencer;
    differencer.ReportDifferencesToString(&differences);
    EXPECT_TRUE(differencer.Compare(expected, actual)) << command << ": " << differences;
  }

  template <typename Message>
  void ExpectPrinted(const std::string& command, const Message& actual,
                     std::string (*to_text)(const Message&)) {
    ExpectJson(command, actual);
    EXPECT_EQ(to_text(actual), printed_.at(command + " --format text"));
  }

  // The newest first.
  std::vector<v1::Run> Runs() {
    const v1::ListRunsResponse listed = Call(ListRuns, v1::ListRunsRequest()).value();
    std::vector<v1::Run> runs;
    for (const v1::Run& run : listed.runs()) runs.push_back(Read(run.id()));
    return runs;
  }

  // Runs the schedule. Its timing is as in the baseline run, but measured by `method`.
  v1::Comparison RepeatTheBaseline(const v1::Series& series, const std::string& method) {
    const v1::Run baseline = Read(series.baseline());
    v1::Result timed =
        *std::ranges::find(baseline.results(), v1::ACTION_BENCH, &v1::Result::action);
    timed.mutable_fingerprint()->set_method(method);
    v1::Timing& timing = *timed.mutable_timings(0);
    timing.set_low_seconds(timing.median_seconds());
    timing.set_high_seconds(timing.median_seconds());
    v1::ScheduleRequest trigger;
    trigger.set_trigger("nightly");
    Call(EditSchedules, trigger).value();
    EXPECT_TRUE(Scheduler(*database_, "", {}, [this] { return now_; }).Tick().ok());
    v1::WorkRequest worker = From(timed.worker());
    for (std::vector<Lease> leases; !(leases = Take(worker)).empty();) {
      const v1::Job& job = leases[0].job();
      v1::JobOutcome outcome;
      if (!job.subject().empty()) {
        *outcome.add_results() = timed;
      } else if (job.step() == timed.step()) {
        outcome = Discovered(1);
      }
      Report(worker, leases[0], outcome);
    }
    const v1::Run run = Runs().front();
    EXPECT_EQ(run.comparisons_size(), 1);
    return run.comparisons().at(0);
  }

  const std::map<std::string, std::string> printed_ = ReadPrinted();
};

TEST_F(Format1Test, HasRowsInEveryTable) {
  const absl::Status status = database_->Transact(Database::Access::kRead, [](Transaction& store) {
    for (const std::string& table : TablesOf(1)) {
      EXPECT_TRUE(store.First("SELECT 1 FROM " + table, {}).has_value()) << table;
    }
    return absl::OkStatus();
  });
  EXPECT_EQ(status, absl::OkStatus());
}

TEST_F(Format1Test, GivesTheSameLists) {
  ExpectPrinted("runs", Call(ListRuns, v1::ListRunsRequest()).value(), RunsText);
  ExpectPrinted("workers", Call(ListWorkers, v1::ListWorkersRequest()).value(), WorkersText);
  ExpectPrinted("mute", Call(SetMute, v1::MuteRequest()).value(), MutesText);
  ExpectPrinted("schedule list", Call(EditSchedules, v1::ScheduleRequest()).value(), SchedulesText);
  ExpectJson("token list", Call(EditTokens, v1::TokenRequest()).value());
  const v1::HistoryResponse history = Call(GetHistory, v1::HistoryRequest()).value();
  ExpectJson("history", history);
  EXPECT_EQ(HistoryText(history, /*points=*/true), printed_.at("history --format text"));
}

TEST_F(Format1Test, GivesTheSameRunsInEveryFormat) {
  const std::string& server = printed_.at("server");
  const std::vector<v1::Run> runs = Runs();
  ASSERT_EQ(runs.size(), 7);
  for (const v1::Run& run : runs) {
    const std::string show = "show " + run.id();
    ExpectJson(show, run);
    std::string text;
    for (const v1::Result& result : run.results()) {
      if (Noteworthy(result)) text += ResultText(result, /*verbose=*/false, server) + "\n";
    }
    EXPECT_EQ(text + SummaryText(run), printed_.at(show + " --format text"));
    EXPECT_EQ(JunitXml(run), printed_.at(show + " --format junit"));
    EXPECT_EQ(Markdown(run, server), printed_.at(show + " --format markdown"));
    EXPECT_EQ(Site(*database_).Answer({"/runs/" + run.id()}).status, absl::OkStatus());
  }
}

TEST_F(Format1Test, KeepsUploadedFilesAndSavedTensors) {
  const v1::Run replay = Runs().at(1);
  // What torch.save writes is a ZIP file.
  EXPECT_THAT(replay.results(0).tensors(), ::testing::StartsWith("PK\x03\x04"));
  std::map<std::string, std::string> files;
  for (const v1::Bundle::File& file : replay.spec().bundle().files()) {
    v1::Chunk request;
    request.set_digest(file.chunks(0));
    files[file.path()] = Call(GetChunk, request).value().content();
    EXPECT_EQ(Digest(files[file.path()]), request.digest());
  }
  EXPECT_EQ(files["helper.py"], "SLOPE = 3\n");
  EXPECT_THAT(files["cases.py"], HasSubstr("declare('wrong'"));
}

TEST_F(Format1Test, TokensKeepTheirRolesAndARevokedOneStaysRefused) {
  const auto authorize = [&](const std::string& name, v1::Role role) {
    return database_->Transact(Database::Access::kRead, [&](Transaction& store) {
      return Authorize(store, printed_.at("digest of " + name), "", role);
    });
  };
  EXPECT_EQ(authorize("ci", v1::ROLE_SUBMIT), absl::OkStatus());
  EXPECT_EQ(authorize("rack-a", v1::ROLE_WORKER), absl::OkStatus());
  EXPECT_TRUE(absl::IsPermissionDenied(authorize("rack-a", v1::ROLE_READ)));
  EXPECT_THAT(authorize("lost", v1::ROLE_READ).message(), HasSubstr("revoked"));
}

TEST_F(Format1Test, GivesTheSameMetrics) {
  const auto lines = [](const std::string& text) {
    std::multiset<std::string> kept;
    for (const std::string_view line : absl::StrSplit(text, '\n')) {
      // These depend on the real clock.
      if (line.starts_with("gradgate_worker") || line.starts_with("gradgate_queue_wait")) continue;
      kept.emplace(line);
    }
    return kept;
  };
  EXPECT_EQ(lines(prometheus::TextSerializer().Serialize(Metrics(*database_).Collect())),
            lines(printed_.at("/metrics")));
}

TEST_F(Format1Test, TheUnfinishedRunGoesOn) {
  const std::string id = Runs().front().id();
  const v1::WorkRequest worker = From("new", {"cuda"});
  for (const Lease& lease : Take(worker, 10)) Report(worker, lease, Passing(lease));
  EXPECT_EQ(Read(id).state(), v1::STATE_FINISHED);
  EXPECT_EQ(Read(id).results_size(), 3);
}

TEST_F(Format1Test, ItsBaselineServesOnlyTimingsOfTheSameMethod) {
  const v1::Series series = Call(GetHistory, v1::HistoryRequest()).value().series(0);
  const v1::Comparison same = RepeatTheBaseline(series, series.of().fingerprint().method());
  EXPECT_EQ(same.baseline(), series.baseline());
  EXPECT_EQ(same.ratio(), 1);
  EXPECT_EQ(RepeatTheBaseline(series, "a newer method").change(), v1::CHANGE_NO_BASELINE);
}

}  // namespace
}  // namespace gradgate
