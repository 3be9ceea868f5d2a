// Tables that the pages and every report format share. They do not escape users' text; each
// format does that. Pure functions.
#pragma once

#include <string>
#include <vector>

#include "proto/history.pb.h"

namespace gradgate {

namespace v1 {
class ListRunsResponse;
class ListWorkersResponse;
}  // namespace v1

// The first row holds the headings. A column with no heading is empty.
using Table = std::vector<std::vector<std::string>>;

// `rows` under `heading`, or nothing if there are no rows.
Table WithHeadings(std::vector<std::string> heading, Table rows);

// Each is empty if it would have no rows. The most severe rows come first. If there are many
// comparisons, those that need no attention are left out unless `all`.
Table ComparisonsTable(const v1::Run& run, bool all);
Table VerdictChangesTable(const v1::Run& run);
Table TimingsTable(const v1::Run& run);

Table RunsTable(const v1::ListRunsResponse& runs);
Table WorkersTable(const v1::ListWorkersResponse& workers);
Table SchedulesTable(const v1::Schedules& schedules);

}  // namespace gradgate
