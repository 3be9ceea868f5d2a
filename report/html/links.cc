#include "report/html/links.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace gradgate::html {

std::string Links::Run(const std::string& id) const {
  if (in_report()) return id == report ? "#run" : "";
  return id.empty() ? "" : "/runs/" + id;
}

std::string Links::Result(const std::string& id) const {
  if (in_report()) return results.contains(id) ? "#" + id : "";
  return "/results/" + id;
}

std::string Links::History(std::string_view subject, std::string_view schedule) const {
  if (in_report()) return history ? "#history" : "";
  return absl::StrCat("/history?subject=", PercentEncoded(subject),
                      schedule.empty() ? "" : "&schedule=", PercentEncoded(schedule));
}

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text) {
    if (absl::ascii_isalnum(byte) || byte == '.' || byte == '_' || byte == '-') {
      encoded += static_cast<char>(byte);
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", byte);
    }
  }
  return encoded;
}

}  // namespace gradgate::html
