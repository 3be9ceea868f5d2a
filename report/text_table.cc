#include "report/text_table.h"

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwchar>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"

namespace gradgate {
namespace {

// The terminal columns that UTF-8 `text` takes: a Chinese character takes two, and an accent none.
size_t Width(const std::string& text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return text.size();
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(kUtf8);
  std::wstring wide(text.size(), L'\0');
  const size_t length = std::mbstowcs(wide.data(), text.c_str(), wide.size());
  const int width = length <= wide.size() ? wcswidth(wide.data(), length) : -1;
  uselocale(before);
  return width < 0 ? text.size() : width;
}

}  // namespace

std::string TableText(Table table) {
  std::vector<size_t> widths;
  for (std::vector<std::string>& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = absl::StrReplaceAll(Printable(row[i]), {{"\n", " "}, {"\t", " "}});
      widths[i] = std::max(widths[i], Width(row[i]));
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : table) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] > 0) text.append(row[i]).append(widths[i] - Width(row[i]) + 2, ' ');
    }
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  return text;
}

}  // namespace gradgate
