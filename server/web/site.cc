#include "server/web/site.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/names.h"
#include "common/text.h"
#include "report/html/views.h"
#include "server/regression/history.h"
#include "server/schedule/schedules.h"
#include "server/web/reading.h"

namespace gradgate {
namespace {

using html::Page;

constexpr int kRunsListed = 50;
// A schedule's last finished run is looked for among this many latest runs.
constexpr int kRunsSearched = 1000;

// Answers one request.
class RequestHandler {
 public:
  RequestHandler(Database& database, RunCache& runs, const Site::Request& request)
      : database_(database), runs_(runs), request_(request), links_{request.server} {}

  Site::Response Answer() const {
    // Whatever was typed goes into protobuf strings, which must be UTF-8.
    const std::string path = Tail(request_.path);
    std::string_view rest = path;
    if (absl::ConsumePrefix(&rest, "/schedules/")) {
      const absl::StatusOr<std::string> location = LastRunOf(std::string(rest));
      return location.ok() ? Site::Response{.location = *location} : Show(location.status());
    }
    if (absl::ConsumePrefix(&rest, "/runs/")) return Show(Run(std::string(rest)));
    if (absl::ConsumePrefix(&rest, "/results/")) return Show(Result(std::string(rest)));
    if (path == "/" || path == "/runs") return Show(Runs());
    if (path == "/workers") return Show(Workers());
    if (path == "/schedules") return Show(Schedules());
    if (path == "/history") return Show(History());
    return Show(absl::NotFoundError(absl::StrCat("there is no page ", path)));
  }

 private:
  Site::Response Show(const absl::StatusOr<Page>& page) const {
    return {page.status(),
            html::Document(page.ok() ? *page : html::ErrorPage(page.status()), links_)};
  }

  std::string Parameter(const char* name) const {
    const auto found = request_.query.find(name);
    return found == request_.query.end() ? "" : Tail(found->second);
  }

  absl::StatusOr<int> Limit(int usual) const {
    const std::string text = Parameter("limit");
    if (text.empty() || (absl::SimpleAtoi(text, &usual) && usual > 0)) return usual;
    return absl::InvalidArgumentError(absl::StrCat("the limit '", text, "' is no positive number"));
  }

  absl::StatusOr<v1::ListRunsResponse> Latest(int limit) const {
    v1::ListRunsRequest request;
    request.set_limit(limit);
    return Read(database_, ListRuns, request);
  }

  absl::StatusOr<Page> Runs() const {
    ASSIGN_OR_RETURN(const int limit, Limit(kRunsListed));
    ASSIGN_OR_RETURN(const auto runs, Latest(limit));
    return html::RunsPage(runs, limit, links_);
  }

  absl::StatusOr<Page> Workers() const {
    ASSIGN_OR_RETURN(const auto workers, Read(database_, ListWorkers, v1::ListWorkersRequest()));
    return html::WorkersPage(workers, links_);
  }

  absl::StatusOr<Page> Schedules() const {
    ASSIGN_OR_RETURN(const auto schedules, Read(database_, EditSchedules, v1::ScheduleRequest()));
    return html::SchedulesPage(schedules, links_);
  }

  absl::StatusOr<Page> Run(const std::string& id) const {
    Page page;
    RETURN_IF_ERROR(runs_.With(id, [&](const v1::Run& run) { page = html::RunPage(run, links_); }));
    return page;
  }

  absl::StatusOr<Page> Result(const std::string& id) const {
    const size_t dash = id.find('-');
    int position = 0;
    if (dash != std::string::npos && absl::SimpleAtoi(id.substr(dash + 1), &position) &&
        position > 0) {
      v1::WatchRunRequest request;
      request.set_run(id.substr(0, dash));
      request.set_cursor(position - 1);
      ASSIGN_OR_RETURN(const auto page, Read(database_, ReadRun, request));
      const v1::Run& run = page.run();
      if (!run.results().empty()) return html::ResultPage(run, run.results(0), links_);
    }
    return absl::NotFoundError(absl::StrCat("there is no result ", id));
  }

  absl::StatusOr<Page> History() const {
    v1::HistoryRequest request;
    request.set_schedule(Parameter("schedule"));
    ASSIGN_OR_RETURN(const int limit, Limit(0));
    request.set_limit(limit);
    if (const std::string text = Parameter("subject"); !text.empty()) request.add_subjects(text);
    if (const std::string text = Parameter("device"); !text.empty()) {
      ASSIGN_OR_RETURN(*request.add_devices(), ParseDevice(text));
    }
    if (const std::string text = Parameter("dtype"); !text.empty()) {
      ASSIGN_OR_RETURN(const auto dtype, Parse<v1::Dtype>(text));
      request.add_dtypes(dtype);
    }
    if (const std::string text = Parameter("phase"); !text.empty()) {
      ASSIGN_OR_RETURN(const auto phase, Parse<v1::Phase>(text));
      request.add_phases(phase);
    }
    ASSIGN_OR_RETURN(const auto history, Read(database_, GetHistory, request));
    return html::HistoryPage(request, history, links_);
  }

  // An alert's link names a schedule and no run, so it is redirected to the schedule's last run.
  // With a subject, it goes to the last finished run, because such alerts are computed from that.
  absl::StatusOr<std::string> LastRunOf(const std::string& name) const {
    ASSIGN_OR_RETURN(const auto all, Read(database_, EditSchedules, v1::ScheduleRequest()));
    const auto schedule = std::ranges::find(all.schedules(), name, &v1::Schedule::name);
    if (schedule == all.schedules().end() || !schedule->has_last_run()) {
      return absl::NotFoundError(absl::StrCat("no schedule '", name, "' has run"));
    }
    std::string id = schedule->last_run().id();
    const std::string subject = Parameter("subject");
    if (subject.empty()) return links_.Run(id);
    if (schedule->last_run().state() != v1::STATE_FINISHED) {
      ASSIGN_OR_RETURN(const auto latest, Latest(kRunsSearched));
      const auto finished = std::ranges::find_if(latest.runs(), [&](const v1::Run& run) {
        return run.schedule() == name && run.state() == v1::STATE_FINISHED;
      });
      if (finished != latest.runs().end()) id = finished->id();
    }
    return absl::StrCat(links_.Run(id), "?subject=", html::PercentEncoded(subject));
  }

  Database& database_;
  RunCache& runs_;
  const Site::Request& request_;
  const html::Links links_;
};

}  // namespace

Site::Response Site::Answer(const Request& request) {
  return RequestHandler(database_, runs_, request).Answer();
}

}  // namespace gradgate
