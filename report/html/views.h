// Each page as HTML, from the API's messages. Pure functions.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "proto/history.pb.h"
#include "report/html/links.h"
#include "report/tables.h"

namespace gradgate::html {

struct Page {
  std::string title;
  // The entry of the navigation bar that it belongs under.
  std::string section;
  std::string body;
  // Whether the page refreshes itself.
  bool live = false;
};

Page RunsPage(const v1::ListRunsResponse& runs, int limit, const Links& links);
Page WorkersPage(const v1::ListWorkersResponse& workers, const Links& links);
Page SchedulesPage(const v1::Schedules& schedules, const Links& links);
Page ErrorPage(const absl::Status& status);

// It reads no timing's samples, and the checks only of noteworthy results.
Page RunPage(const v1::Run& run, const Links& links);

// `result` is one of `run`'s, which has its comparisons.
Page ResultPage(const v1::Run& run, const v1::Result& result, const Links& links);

// Series that have changed come first.
Page HistoryPage(const v1::HistoryRequest& request, const v1::HistoryResponse& history,
                 const Links& links);

// The page with its head, style sheet and script.
std::string Document(const Page& page, const Links& links);

// One file with the run, its noteworthy results and `history`. `server` is as in Links.
std::string Report(const v1::Run& run, const v1::HistoryResponse& history,
                   const std::string& server);

}  // namespace gradgate::html
