// Routes a URL to its page, and reads what the page shows from the store. Thread-safe.
#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "server/store/database.h"
#include "server/web/run_cache.h"

namespace gradgate {

class Site {
 public:
  struct Request {
    // Both are decoded.
    std::string path;
    std::multimap<std::string, std::string> query;
    // As in html::Links.
    std::string server;
  };
  struct Response {
    // If it is not OK, `html` says so too.
    absl::Status status;
    std::string html;
    // Unless it is empty, the response is a redirect to here.
    std::string location;
  };

  explicit Site(Database& database) : database_(database), runs_(database) {}

  Response Answer(const Request& request);

 private:
  Database& database_;
  RunCache runs_;
};

}  // namespace gradgate
