#include "engine/numeric/pattern.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "engine/numeric/projector.h"

namespace gradgate::numeric {
namespace {

// The other input tensors are tested only if there are at most this many.
constexpr size_t kMaxOtherInputs = 16;
// The most projections spent on the regions of one tensor, and the most for that number times the
// function's size. If the second limit leaves fewer than kMinRegionTests, no regions are looked
// for.
constexpr int64_t kMaxRegionTests = 96;
constexpr int64_t kRegionWork = int64_t{1} << 21;
constexpr int64_t kMinRegionTests = kMaxRegionTests / 8;
// Leaving a part out shows nothing unless the whole gap is this many tolerances wide.
constexpr double kClearGap = 4;
// A constant factor is reported if the entry is this many error bars from zero, and the factor
// leaves at most one part in this many of the gap unexplained.
constexpr double kClearFactor = 16;
// Another input is reported beyond this many tolerances plus this relative error. The limits are
// wide because the cotangent was weighted for another direction.
constexpr double kOtherInputTolerances = 16;
constexpr double kOtherInputRelativeError = 1e-5;

// `vector`, zeroed outside the region.
Vector Within(const Vector& vector, const Block& block, const Region& region) {
  Vector part(vector.size(), 0);
  for (const Range range : RangesOf(block, region)) {
    std::copy_n(vector.data() + range.begin, range.size(), part.data() + range.begin);
  }
  return part;
}

// `vector` with the elements of `block` zeroed whose index in `dimension` lies in `slices`.
Vector Without(const Vector& vector, const Block& block, size_t dimension, Range slices) {
  int64_t inner = 1;
  for (size_t d = dimension + 1; d < block.shape.size(); ++d) inner *= block.shape[d];
  Vector rest = vector.Only(vector.all());
  for (int64_t at = block.begin; at < block.end; at += inner * block.shape[dimension]) {
    std::fill(rest.data() + at + slices.begin * inner, rest.data() + at + slices.end * inner, 0);
  }
  return rest;
}

std::string SlicesText(const Block& block, size_t dimension, Range slices) {
  const size_t rank = block.shape.size();
  const bool one = slices.size() == 1;
  const char* noun = rank == 1 ? "element" : rank > 2 ? "slice" : dimension == 0 ? "row" : "column";
  return absl::StrFormat(
      "Only %s%s %s%s of `%s` %s affected.", noun, one ? "" : "s",
      one ? absl::StrCat(slices.begin) : absl::StrCat(slices.begin, " to ", slices.end - 1),
      rank > 2 ? absl::StrCat(" in dimension ", dimension) : "", block.name, one ? "is" : "are");
}

// Finds one slice, or the last few, of `block` without which `clean` holds.
template <typename Clean>
std::string Confinement(const Vector& vector, const Block& block, int64_t position, Clean clean) {
  const std::vector<int64_t> index = block.IndexOf(position);
  const auto clean_without = [&](size_t d, Range slices) {
    return clean(Without(vector, block, d, slices));
  };
  for (size_t d = 0; d < index.size(); ++d) {
    const Range slice{index[d], index[d] + 1};
    if (block.shape[d] > 1 && clean_without(d, slice)) return SlicesText(block, d, slice);
  }
  for (size_t d = 0; d < index.size(); ++d) {
    const int64_t end = block.shape[d];
    if (index[d] == 0 || !clean_without(d, {1, end})) continue;
    Range first_wrong{1, index[d] + 1};
    while (first_wrong.size() > 1) {
      const int64_t middle = first_wrong.begin + first_wrong.size() / 2;
      (clean_without(d, {middle, end}) ? first_wrong.begin : first_wrong.end) = middle;
    }
    // Scattered wrong slices also have a first one, so test that the later slices are wrong too.
    const auto wrong_at = [&](int64_t slice) {
      return !clean(Without(Without(vector, block, d, {0, slice}), block, d, {slice + 1, end}));
    };
    const int64_t count = end - first_wrong.begin;
    if (count > 1 && wrong_at(end - 1) && wrong_at(first_wrong.begin + 1) &&
        wrong_at(end - 1 - count / 2)) {
      return SlicesText(block, d, {first_wrong.begin, end});
    }
  }
  return "";
}

}  // namespace

std::string DescribePattern(const Site& site, Fault& fault, Random& random) {
  const Block& input = BlockAt(site.inputs(), fault.input);
  const Vector everywhere = site.DrawDirection(random);
  const Vector u = everywhere.Only(input);
  Projector projector(site, u, AdaptiveSlope(site, u));
  const Vector v = DrawCotangent(site, projector.SlopeAlong(u), random);
  const Gap whole = projector.Measure(u, v);
  if (!(whole.size() > kClearGap * whole.tolerance)) return "";
  const auto clean = [&](const Vector& along, const Vector& weights) {
    return !projector.Measure(along, weights).significant();
  };
  const auto but = [](const Vector& vector, int64_t position) {
    Vector rest = vector.Only(vector.all());
    rest[position] = 0;
    return rest;
  };

  std::string text;
  const double factor = fault.analytic / fault.measured;
  if (input.size() > 1 && clean(but(u, fault.input), v)) {
    text = v.size() > 1 && clean(u, but(v, fault.output))
               ? "Only this entry is affected."
               : absl::StrFormat("Only this element of `%s` is affected.", input.name);
  } else if (whole.analytic == 0) {
    text = absl::StrFormat("The derivative is zero for all of `%s`.", input.name);
  } else if (input.size() > 1 && std::abs(fault.measured) > kClearFactor * fault.bar &&
             std::abs(whole.analytic - factor * whole.measured) <
                 std::min(whole.size() / kClearFactor,
                          std::abs(factor) * whole.tolerance +
                              std::abs(whole.analytic * fault.bar / fault.measured))) {
    text = absl::StrFormat("Every entry for `%s` is %.8g times what it should be.", input.name,
                           factor);
  } else {
    text = Confinement(u, input, fault.input, [&](const Vector& rest) { return clean(rest, v); });
    if (text.empty()) {
      text = Confinement(v, BlockAt(site.outputs(), fault.output), fault.output,
                         [&](const Vector& rest) { return clean(u, rest); });
    }
  }

  const int64_t max_tests = std::min(kMaxRegionTests, kRegionWork / (u.size() + v.size()));
  const Block& output = BlockAt(site.outputs(), fault.output);
  if (max_tests >= kMinRegionTests) {
    fault.output_regions = FindRegions(output, max_tests, [&](const Region& region) {
      return !clean(u, Within(v, output, region));
    });
    fault.input_regions = FindRegions(input, max_tests, [&](const Region& region) {
      return !clean(Within(u, input, region), v);
    });
  }

  std::vector<std::string> others;
  for (size_t b = 0; b < site.inputs().size() && site.inputs().size() <= kMaxOtherInputs; ++b) {
    const Block& other = site.inputs()[b];
    if (&other == &input) continue;
    const Gap gap = projector.Measure(everywhere.Only(other), v);
    if (gap.size() >
        kOtherInputTolerances * gap.tolerance + kOtherInputRelativeError * std::abs(gap.measured)) {
      others.push_back(absl::StrCat("`", other.name, "`"));
    }
  }
  if (others.empty()) return text;
  return absl::StrCat(text, text.empty() ? "" : " ", "Also wrong for ", absl::StrJoin(others, ", "),
                      ".");
}

}  // namespace gradgate::numeric
