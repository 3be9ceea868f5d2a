// Makes text from users' programs safe for a message or a terminal.
#pragma once

#include <string>
#include <string_view>

namespace gradgate {

// The last kMaxTextBytes of `bytes` as valid UTF-8, which protobuf strings must be.
std::string Tail(std::string_view bytes);

// `text` with every control character but newline and tab spelled out, as in `\x1b`.
std::string Printable(std::string_view text);

// The same, with newlines spelled out too.
std::string OneLine(std::string_view text);

}  // namespace gradgate
