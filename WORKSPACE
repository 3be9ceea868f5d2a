workspace(name = "gradgate")

# Bazel's built-in rules load these three. The stand-ins forward to the native rules, so that a build
# needs no download.
local_repository(
    name = "rules_cc",
    path = "tools/bazel/rules_cc",
)

local_repository(
    name = "rules_python",
    path = "tools/bazel/rules_python",
)

local_repository(
    name = "bazel_skylib",
    path = "tools/bazel/bazel_skylib",
)

load("//tools/bazel:repositories.bzl", "cuda_repository", "prefix_repository", "torch_repository")

prefix_repository(name = "prefix")

torch_repository(name = "torch")

cuda_repository(name = "cuda")
