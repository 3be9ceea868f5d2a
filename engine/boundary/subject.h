// The one abstraction: a subject has cases, and a case builds a function from tensors to tensors.
// Catalogue modules, dispatcher operators and Python code all become this.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace gradgate {

using Tensors = std::vector<at::Tensor>;
using Sizes = std::map<std::string, int64_t>;

// Takes one tensor for each Input. It may throw, draw from PyTorch's generators, and write to its
// arguments; it must keep no other state that changes its results.
using Function = std::function<Tensors(const Tensors&)>;

struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  bool open() const { return low == Bounds().low && high == Bounds().high; }
};

struct Input {
  enum class Origin {
    kDrawn,      // Any values within the bounds will do.
    kGiven,      // These values, and no others.
    kParameter,  // These values, and others near them.
    kBuffer,     // State that a call may update.
  };

  std::string name;
  at::Tensor value;
  Origin origin = Origin::kGiven;
  bool differentiable = true;
  Bounds bounds;
  // The user's own leaf tensor, which the function may reach behind its arguments' back.
  at::Tensor source;
  // It does, so values are put into `source` for each call.
  bool pinned = false;
};

struct Instance {
  std::vector<Input> inputs;
  Function function;
  // Computes the same from the same inputs by other means. May be empty.
  Function reference;
  // Train and eval differ.
  bool has_modes = false;
  // The gradient is meant to be the reference's, not the derivative.
  bool surrogate_gradient = false;
  // Each new size, dtype or layout costs a compilation.
  bool compiled = false;
  // The work of one call, for timing. Zero: not stated.
  double flops = 0, bytes = 0, backward_flops = 0, backward_bytes = 0;
};

struct Setting {
  at::ScalarType dtype = at::kDouble;
  at::Device device = at::kCPU;
  bool training = true;
  // Empty, `compiled` or `decomposed`.
  std::string variant;
  Sizes sizes;
  uint64_t seed = 0;
  // Drawn values are ones that this type holds too, so that a float64 twin has the same values.
  std::optional<at::ScalarType> rounding;
};

struct NamedSize {
  std::string name;
  int64_t value = 0;
  // For timing. Zero: `value`.
  int64_t production = 0;
  // The sweep stays within these.
  int64_t least = 1;
  int64_t most = std::numeric_limits<int64_t>::max();
};

struct KnownIssue {
  // A link, or a minimal reproduction.
  std::string about;
  // Names, as on the command line. Empty: all.
  std::set<std::string> checks;
  std::set<at::ScalarType> dtypes;
  std::set<std::string> devices;
  // It is in this mode only.
  std::optional<bool> training;
  // It shows only with `--checks all`, or only at some seeds, so its absence is no news.
  bool elusive = false;
};

struct Case {
  std::string name = "default";
  std::vector<NamedSize> sizes;
  std::function<Instance(const Setting&)> build;
  // Others are skipped. Empty: any that the forward accepts.
  std::vector<at::ScalarType> dtypes;
  std::set<std::string> devices;
  // Building or calling it must raise an error that contains this.
  std::optional<std::string> error;
  std::vector<KnownIssue> known_issues;
  // Why it cannot run on this PyTorch, if so.
  std::string unavailable;
  // Whether `gradgate bench` times it when the selector names no case.
  bool timed = true;
};

struct Subject {
  std::string name;
  std::vector<Case> cases;
  // To run when the user names none. Empty: the usual three.
  std::vector<at::ScalarType> default_dtypes;
};

}  // namespace gradgate
