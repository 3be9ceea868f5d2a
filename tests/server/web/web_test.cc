// The metrics and the pages, on made-up runs. tests/e2e opens the pages in a browser.
#include <gmock/gmock.h>

#include <cmath>

#include "absl/time/clock.h"
#include "server/schedule/schedules.h"
#include "server/web/metrics.h"
#include "server/web/site.h"
#include "tests/server/queue_fixture.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class WebTest : public QueueTest {
 protected:
  // Metrics read the real clock.
  WebTest() { now_ = absl::Now(); }

  std::string Fire() {
    v1::ScheduleRequest request;
    request.set_replace(true);
    request.mutable_add()->set_name("nightly");
    request.mutable_add()->set_cron("@daily");
    *request.mutable_add()->mutable_spec() = Request().spec();
    EXPECT_TRUE(Call(EditSchedules, request).ok());
    request.set_trigger("nightly");
    EXPECT_TRUE(Call(EditSchedules, request).ok());
    EXPECT_TRUE(Scheduler(*database_, "", {}, [this] { return now_; }).Tick().ok());
    return Call(EditSchedules, v1::ScheduleRequest())->schedules(0).last_run().id();
  }

  // Ends the run that has been fired, with that many subjects, of which all fail.
  void FailAll(int subjects) {
    Report(From("a"), Take(From("a")).at(0), Discovered(1));
    const Lease lease = Take(From("a")).at(0);
    v1::JobOutcome outcome;
    for (int i = 0; i < subjects; ++i) {
      v1::Result& result = *outcome.add_results() = Passing(lease).results(0);
      result.set_subject(std::to_string(i));
      result.set_verdict(v1::VERDICT_FAIL);
    }
    Report(From("a"), lease, outcome);
  }

  std::vector<prometheus::ClientMetric> Scrape(const std::string& name) const {
    for (const auto& family : metrics_.Collect()) {
      if (family.name == name) return family.metric;
    }
    return {};
  }

  Metrics metrics_{*database_};
  Site site_{*database_};
};

TEST_F(WebTest, OldFailuresNeverCrowdOutANewOne) {
  Fire();
  FailAll(kMaxSeries + 10);
  EXPECT_EQ(Scrape("gradgate_schedule_failures").size(), kMaxSeries);
  Fire();
  FailAll(kMaxSeries + 11);
  const auto failures = Scrape("gradgate_schedule_failures");
  EXPECT_EQ(failures.size(), kMaxSeries);
  const auto age = [](const auto& metric) { return metric.label.front().value; };
  EXPECT_EQ(std::ranges::count(failures, "new", age), 1);
}

TEST_F(WebTest, TheQueuesWaitCountsFromTheLastLease) {
  const auto longest = [&] {
    double seconds = 0;
    for (const auto& metric : Scrape("gradgate_queue_wait_seconds")) seconds += metric.gauge.value;
    return seconds;
  };
  now_ -= absl::Hours(3);
  Start(2);
  EXPECT_NEAR(longest(), 3 * 3600, 600);
  now_ += absl::Hours(2);
  Take(From("a"));
  EXPECT_NEAR(longest(), 3600, 600);
  Take(From("a"));
  EXPECT_EQ(longest(), 0);
}

TEST_F(WebTest, AnAlertsLinkPassesOverARunThatIsGoing) {
  const std::string finished = Fire();
  FailAll(1);
  const std::string going = Fire();
  EXPECT_EQ(site_.Answer({"/schedules/nightly", {{"subject", "a b\r\n"}}}).location,
            "/runs/" + finished + "?subject=a%20b%0D%0A");
  EXPECT_EQ(site_.Answer({"/schedules/nightly"}).location, "/runs/" + going);
}

TEST_F(WebTest, ARunThatWasOpenedWhileGoingEndsAsIfReadAtOnce) {
  const Site::Request request{"/runs/" + Start(3)};
  for (const Lease& lease : Take(From("a"), 3)) {
    EXPECT_THAT(site_.Answer(request).html, HasSubstr(" data-live>"));
    Report(From("a"), lease, Passing(lease));
  }
  const std::string html = site_.Answer(request).html;
  EXPECT_THAT(html, HasSubstr("3 pass"));
  EXPECT_THAT(html, Not(HasSubstr(" data-live>")));
  EXPECT_EQ(html, Site(*database_).Answer(request).html);
}

TEST_F(WebTest, MetricsStayFiniteAndBoundedAndKeepFailures) {
  Start(1);
  const Lease lease = Take(From("a")).at(0);
  v1::JobOutcome outcome;
  for (int i = 0; i < kMaxSeries + 10; ++i) {
    v1::Result& result = *outcome.add_results() = Passing(lease).results(0);
    result.set_subject(std::to_string(i));
    result.set_seconds(NAN);
  }
  outcome.mutable_results(kMaxSeries + 5)->set_verdict(v1::VERDICT_FAIL);
  Report(From("a"), lease, outcome);

  std::map<std::string, std::vector<prometheus::ClientMetric>> families;
  for (const auto& family : Metrics(*database_).Collect()) families[family.name] = family.metric;
  EXPECT_EQ(families["gradgate_case_duration_seconds"].at(0).histogram.sample_sum, 0);
  const auto& cases = families["gradgate_subject_cases"];
  EXPECT_EQ(cases.size(), kMaxSeries);
  EXPECT_EQ(std::ranges::count(cases, "fail",
                               [](const auto& metric) { return metric.label.back().value; }),
            1);
}

}  // namespace
}  // namespace gradgate
