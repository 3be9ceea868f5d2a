// Series, mutes and schedules as text for people. Thread-safe.
#pragma once

#include <string>

#include "proto/history.pb.h"

namespace gradgate {

// A line for each series and the runs at which it changed; with `points`, a line for each run too.
std::string HistoryText(const v1::HistoryResponse& history, bool points);

std::string MutesText(const v1::Mutes& mutes);
std::string SchedulesText(const v1::Schedules& schedules);

}  // namespace gradgate
