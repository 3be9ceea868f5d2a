#include "client/values.h"

#include <gtest/gtest.h>

namespace gradgate {
namespace {

TEST(ParseBytes, TakesTheUsualSpellingsAndNoBareNumber) {
  for (const char* text : {"1536MiB", "1.5G", "1.5 gib", "1536Mi", "1572864k"}) {
    EXPECT_EQ(ParseBytes(text, "").value(), int64_t{1536} << 20) << text;
  }
  EXPECT_EQ(ParseBytes("2GB", "").value(), 2'000'000'000);
  for (const char* text :
       {"", "4096", "G", "0G", "-1G", "1.2.3G", "8X", "8GG", "9999999T", "1e3M"}) {
    EXPECT_FALSE(ParseBytes(text, "").ok()) << text;
  }
}

}  // namespace
}  // namespace gradgate
