#include "client/bundle/git.h"

#include <gtest/gtest.h>

namespace gradgate {
namespace {

TEST(Git, NeitherARepositoryNorARefCanBeAnOption) {
  const auto valid = [](const char* repository, const char* ref, const char* suite) {
    v1::Schedule schedule;
    schedule.set_repository(repository);
    schedule.set_ref(ref);
    schedule.mutable_spec()->set_suite(suite);
    return ValidateSource(schedule).ok();
  };
  EXPECT_TRUE(valid("ssh://git@example.com:22/kernels.git", "release/1.0", "ci/nightly.yaml"));
  EXPECT_FALSE(valid("--version", "main", "s.yaml"));
  EXPECT_FALSE(valid("kernels", "--all", "s.yaml"));
  EXPECT_FALSE(valid("kernels", "main:other", "s.yaml"));
  EXPECT_FALSE(valid("https://me:secret@example.com/kernels.git", "main", "s.yaml"));
  EXPECT_FALSE(valid("kernels", "main", "ci/../../s.yaml"));
}

}  // namespace
}  // namespace gradgate
