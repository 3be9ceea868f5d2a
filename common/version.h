#pragma once

namespace gradgate {

inline constexpr const char* kVersion = "0.1.0";

}  // namespace gradgate
