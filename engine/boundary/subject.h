// What is checked. A subject has cases, and a case builds a function from tensors to tensors.
// Catalogue modules, dispatcher operators and Python code all become this.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/boundary/framework.h"

namespace gradgate {

namespace v1 {
class CheckResult;
}

using Sizes = std::map<std::string, int64_t>;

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
  ArrayPtr value;
  Origin origin = Origin::kGiven;
  bool differentiable = true;
  Bounds bounds;
  // The user's own leaf tensor, if there is one.
  ArrayPtr source;
  // The function uses `source` directly, as through a closure, so each call's values are put there.
  bool pinned = false;
  // It requires grad, but its gradient is cut on purpose.
  bool cut = false;
};

// Enters what a call with these arguments needs, until the result is destroyed.
using Surrounding = std::function<std::unique_ptr<Scope>(const Arrays& arguments)>;

// Names, from what a function's first call showed.
struct FirstCallNames {
  // Of the result's tensors, and of its floating-point numbers that are no tensors.
  std::vector<std::string> tensors, numbers;
  // Of the framework's options that make a gradient a surrogate. They are turned off.
  std::vector<std::string> surrogates;
};

// The error that a function has by design, in its values and in its derivatives.
struct Accuracy {
  double relative = 0;
  double absolute = 0;
};

struct Instance {
  std::vector<Input> inputs;
  // Takes one tensor for each input.
  Function function;
  // Computes the same from the same inputs by other means. May be empty.
  Function reference;
  // Train and eval differ.
  bool has_modes = false;
  // The gradient is meant to be the reference's, not the derivative.
  bool surrogate_gradient = false;
  // Each new size, dtype or layout costs a compilation.
  bool compiled = false;
  // Its outputs are derivatives of another function.
  bool is_derivative = false;
  Accuracy accuracy;
  // Valid after the function's first call. May be empty.
  std::function<FirstCallNames()> first_call;
  // For a backward, which may run parts of forward again. May be empty.
  Surrounding during_backward;
  // Calls the function, and then holds at those values whatever the gradient is meant not to flow
  // through. For finite differences. May be empty.
  Surrounding holding_cuts;
  // The names of the inputs that it may write to; and `grad_output` and `output`.
  std::set<std::string> overwrites;
  // Why a tensor that it uses and that requires grad cannot be varied. Set by Bind.
  std::string unreachable;
  // The work of one call, for timing. Zero: not stated.
  double flops = 0, bytes = 0, backward_flops = 0, backward_bytes = 0;
};

struct Setting {
  Dtype dtype = Dtype::kFloat64;
  Device device;
  bool training = true;
  // Empty, `compiled` or `decomposed`.
  std::string variant;
  Sizes sizes;
  uint64_t seed = 0;
  // Drawn values are ones that this type holds too, so that a float64 twin has the same values.
  std::optional<Dtype> rounding;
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
  std::set<Dtype> dtypes;
  std::set<std::string> devices;
  // It is in this mode only.
  std::optional<bool> training;
  // It shows only with `--checks all`, or only at some seeds, so its absence is not reported.
  bool elusive = false;
  // Whether the fault is there in this PyTorch. Empty: it is.
  std::function<bool()> reproduces;
  // Whether a failed check, with its message, sizes, profile and mismatch, is this fault. The check
  // then goes on, to find any other failure. Empty: every failure is this fault.
  std::function<bool(const v1::CheckResult&)> explains;
};

struct Case {
  std::string name = "default";
  std::vector<NamedSize> sizes;
  std::function<Instance(const Setting&)> build;
  // Others are skipped. Empty: any that the forward accepts.
  std::vector<Dtype> dtypes;
  std::set<std::string> devices;
  // If there are any, calling it must raise an error that contains one of these.
  std::vector<std::string> errors;
  // Such an error may come from the build too, since that runs the constructor under test.
  bool checks_constructor = false;
  // It tests a call that has no elements or no gradient, which is otherwise no pass.
  bool may_be_empty = false;
  // The names of the only checks that it claims. Empty: all.
  std::set<std::string> checks;
  // Puts in force the settings that the case's file made when it was imported. May be empty.
  std::function<void()> enter;
  std::vector<KnownIssue> known_issues;
  // Whether `gradgate bench` times it when the selector names no case.
  bool timed = true;
};

struct Subject {
  std::string name;
  std::vector<Case> cases;
  // To run when the user names none. Empty: the usual three.
  std::vector<Dtype> default_dtypes;
};

}  // namespace gradgate
