// Where a page's links lead: to the server's other pages, or within a report's one file. Its const
// methods are thread-safe.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace gradgate::html {

// Each address is empty if there is no such page.
struct Links {
  std::string Run(const std::string& id) const;
  std::string Result(const std::string& id) const;
  std::string History(std::string_view subject, std::string_view schedule) const;

  bool in_report() const { return !report.empty(); }

  // The --server of the commands that pages show. Empty: they are local ones.
  std::string server;
  // Set only for a report: its run, the results that it has a page for, and whether it has a
  // history.
  std::string report;
  std::set<std::string> results;
  bool history = false;
};

// For a value in a URL's query.
std::string PercentEncoded(std::string_view text);

}  // namespace gradgate::html
