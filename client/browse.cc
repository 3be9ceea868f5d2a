#include "client/browse.h"

#include <fstream>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/exit_status.h"
#include "client/home.h"
#include "client/interrupt.h"
#include "client/session.h"
#include "common/bundle.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "report/html/views.h"
#include "server/store/schema.h"
#include "server/store/store.h"
#include "server/web/http_server.h"

namespace gradgate {
namespace {

constexpr size_t kSubjectsWithHistory = 100;

// Of the subjects that the run timed; those that have changed are sure of a place.
absl::StatusOr<v1::HistoryResponse> HistoryOf(const v1::Run& run, const Connection& connection) {
  std::set<std::string> subjects;
  const auto add = [&](const std::string& subject) {
    if (subjects.size() < kSubjectsWithHistory) subjects.insert(subject);
  };
  for (const v1::Comparison& one : run.comparisons()) {
    if (one.change() == v1::CHANGE_SLOWER || one.change() == v1::CHANGE_FASTER) add(one.subject());
  }
  for (const v1::Result& result : run.results()) {
    if (!result.timings().empty()) add(result.subject());
  }
  if (subjects.empty()) return v1::HistoryResponse();
  v1::HistoryRequest request;
  request.mutable_subjects()->Add(subjects.begin(), subjects.end());
  request.set_schedule(run.schedule());
  return connection.GetHistory(request);
}

}  // namespace

absl::StatusOr<int> RunReport(const Arguments& arguments, const std::stop_token& interrupt) {
  ASSIGN_OR_RETURN(const Session session, Session::Open(arguments, interrupt));
  ASSIGN_OR_RETURN(const v1::Run run, session.Read(arguments.id));
  ASSIGN_OR_RETURN(const v1::HistoryResponse history, HistoryOf(run, session.connection()));
  const std::string document = html::Report(run, history, arguments.server);
  if (arguments.output == "-") {
    std::cout << document;
    return kExitOk;
  }
  const std::string path =
      arguments.output.empty() ? absl::StrCat("gradgate-", run.id(), ".html") : arguments.output;
  if (!(std::ofstream(path, std::ios::binary) << document << std::flush)) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path, ": ", std::generic_category().message(errno)));
  }
  std::cout << "Wrote " << Printable(path) << '\n';
  return kExitOk;
}

absl::StatusOr<int> RunBrowse(const Arguments& arguments, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const std::string store, DefaultStore());
  ASSIGN_OR_RETURN(const auto database, OpenDatabase(store));
  RETURN_IF_ERROR(Migrate(*database));
  // The store is its owner's alone, and every user of the machine can reach loopback.
  const std::string password = RandomId();
  const auto authorize = [digest = Digest(password)](std::string_view given) {
    return Digest(given) == digest;
  };
  ASSIGN_OR_RETURN(const auto server, HttpServer::Start(*database, {.host = "127.0.0.1",
                                                                    .port = arguments.port,
                                                                    .authorize = authorize}));
  if (!arguments.server.empty()) {
    std::cerr << "gradgate: these are the local runs; the server at " << Printable(arguments.server)
              << " has pages of its own, on its HTTP port\n";
  }
  std::cout << absl::StrCat("Open http://gradgate:", password, "@127.0.0.1:", server->port(),
                            "/ in a browser. Ctrl-C stops it.\n")
            << std::flush;
  WaitFor(stop);
  return kExitOk;
}

}  // namespace gradgate
