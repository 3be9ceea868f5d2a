#pragma once

#include <google/protobuf/timestamp.pb.h>

#include <string>
#include <vector>

namespace gradgate {

using Table = std::vector<std::vector<std::string>>;

// Left-aligned columns, two spaces apart, one line a row whatever the cells hold.
std::string TableText(Table table);

// Three significant digits with a fitting unit: "12.3 us".
std::string SecondsText(double seconds);

// In the local time zone.
std::string TimeText(const google::protobuf::Timestamp& time);

}  // namespace gradgate
