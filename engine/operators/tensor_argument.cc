#include "engine/operators/tensor_argument.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/limits.h"
#include "engine/pytorch/torch_array.h"

namespace gradgate {
namespace {

constexpr size_t kMaxDimensions = 16;

bool ReadValues(const nlohmann::json& json, size_t depth, TensorArgument& tensor,
                std::vector<double>& values) {
  if (json.is_number()) {
    values.push_back(json.get<double>());
    return depth == tensor.shape.size();
  }
  if (!json.is_array() || depth == kMaxDimensions) return false;
  if (depth == tensor.shape.size() && values.empty()) tensor.shape.push_back(std::ssize(json));
  return depth < tensor.shape.size() && tensor.shape[depth] == std::ssize(json) &&
         std::ranges::all_of(
             json,
             [&](const nlohmann::json& part) {
               return ReadValues(part, depth + 1, tensor, values);
             });
}

bool ReadShape(std::string_view text, TensorArgument& tensor) {
  if (text == "scalar") return true;
  if (text.starts_with("[")) {
    return ReadValues(nlohmann::json::parse(text, nullptr, false), 0, tensor,
                      tensor.values.emplace());
  }
  for (const std::string_view part : absl::StrSplit(text, 'x')) {
    int64_t& size = tensor.shape.emplace_back();
    if (!absl::SimpleAtoi(part, &size) || size < 0 || size > kMaxSize) return false;
  }
  return tensor.shape.size() <= kMaxDimensions;
}

bool ReadModifier(std::string_view text, TensorArgument& tensor) {
  using Kind = TensorArgument::Kind;
  if (text == "const" || text == "int" || text == "bool") {
    tensor.kind = text == "const" ? Kind::kConstant
                  : text == "int" ? Kind::kInteger
                                  : Kind::kBoolean;
    return true;
  }
  const std::vector<std::string_view> ends = absl::StrSplit(text, "..");
  return ends.size() == 2 && (ends[0].empty() || absl::SimpleAtod(ends[0], &tensor.bounds.low)) &&
         (ends[1].empty() || absl::SimpleAtod(ends[1], &tensor.bounds.high)) &&
         tensor.bounds.low <= tensor.bounds.high;
}

}  // namespace

absl::StatusOr<TensorArgument> TensorArgument::Parse(std::string_view text) {
  const std::vector<std::string> parts =
      absl::StrSplit(absl::AsciiStrToLower(absl::StripAsciiWhitespace(text)), ':');
  TensorArgument tensor;
  bool valid = ReadShape(parts[0], tensor);
  for (size_t i = 1; valid && i < parts.size(); ++i) valid = ReadModifier(parts[i], tensor);
  if (tensor.kind == Kind::kInteger && !tensor.values)
    valid &= std::abs(tensor.bounds.high - tensor.bounds.low) < kMaxSize;
  if (valid) return tensor;
  return absl::InvalidArgumentError(absl::StrCat(
      "'", text,
      "' is no tensor; write 8x64, scalar, 8x64:0.1..2, 8x64:const, 8:int:0..9, 8:bool or [1,2]"));
}

Input TensorArgument::Make(std::string name, const std::vector<int64_t>& sizes,
                           Maker& maker) const {
  const bool floating = kind == Kind::kDifferentiable || kind == Kind::kConstant;
  Input input{.name = name};
  Tensor value;
  if (values) {
    const Tensor given = EmptyFloat64(shape);
    std::ranges::copy(*values, given.data<double>());
    value =
        floating ? maker.Convert(given) : given.to(maker.Convert(given).device(), Dtype::kInt64);
  } else if (floating) {
    input = maker.Draw(std::move(name), sizes, bounds);
    value = Unwrap(input.value);
  } else if (kind == Kind::kInteger) {
    value = maker.Integers(sizes, std::llround(bounds.high - bounds.low) + 1) +
            static_cast<int64_t>(bounds.low);
  } else {
    value = maker.Integers(sizes, 2);
  }
  input.value = Wrap(kind == Kind::kBoolean ? value.to(Dtype::kBool) : value);
  input.differentiable = kind == Kind::kDifferentiable;
  return input;
}

}  // namespace gradgate
