#include "common/text.h"

#include <utf8_validity.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/limits.h"

namespace gradgate {

std::string Tail(std::string_view bytes) {
  if (bytes.size() > kMaxTextBytes) bytes.remove_prefix(bytes.size() - kMaxTextBytes);
  std::string text(bytes);
  for (size_t at = 0; (at += utf8_range::SpanStructurallyValid(std::string_view(text).substr(at))) <
                      text.size();) {
    text[at] = '?';
  }
  return text;
}

std::string Printable(std::string_view text) {
  std::string printable;
  unsigned char previous = 0;
  for (const unsigned char byte : text) {
    // U+0080 to U+009F are controls too.
    const bool c1 = previous == 0xc2 && byte >= 0x80 && byte < 0xa0;
    if (c1) printable.pop_back();
    if (c1 || (absl::ascii_iscntrl(byte) && byte != '\n' && byte != '\t')) {
      absl::StrAppendFormat(&printable, "\\x%02x", byte);
    } else {
      printable.push_back(static_cast<char>(byte));
    }
    previous = byte;
  }
  return printable;
}

std::string OneLine(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"\n", "\\x0a"}});
}

}  // namespace gradgate
