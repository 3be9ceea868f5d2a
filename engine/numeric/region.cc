#include "engine/numeric/region.h"

#include <array>
#include <deque>

namespace gradgate::numeric {
namespace {

// If this many parts are wrong and none is right, smaller ones would show little more.
constexpr size_t kEverywhere = 8;

int64_t Columns(const Block& block) { return block.shape.empty() ? 1 : block.shape.back(); }

std::array<Region, 2> Halves(const Region& whole) {
  Range Region::* side =
      whole.rows.size() >= whole.columns.size() ? &Region::rows : &Region::columns;
  std::array halves = {whole, whole};
  (halves[0].*side).end = (halves[1].*side).begin = (whole.*side).begin + (whole.*side).size() / 2;
  return halves;
}

}  // namespace

std::vector<Range> RangesOf(const Block& block, const Region& region) {
  std::vector<Range> ranges;
  for (int64_t row = region.rows.begin; row < region.rows.end; ++row) {
    const int64_t first = block.begin + row * Columns(block);
    ranges.push_back({first + region.columns.begin, first + region.columns.end});
  }
  return ranges;
}

std::vector<Region> FindRegions(const Block& block, int64_t max_tests,
                                const std::function<bool(const Region&)>& wrong) {
  std::vector<Region> found;
  std::deque<Region> open = {{{0, block.size() / Columns(block)}, {0, Columns(block)}}};
  bool everywhere = true;
  for (; !open.empty(); open.pop_front()) {
    if (everywhere && open.size() >= kEverywhere) max_tests = 0;
    const Region region = open.front();
    const size_t before = open.size();
    if (max_tests >= 2 && region.rows.size() * region.columns.size() > 1) {
      max_tests -= 2;
      for (const Region& half : Halves(region)) {
        if (wrong(half)) open.push_back(half);
      }
      everywhere &= open.size() == before + 2;
    }
    // The region was not split, or its fault is too small to show in either half.
    if (open.size() == before) found.push_back(region);
  }
  return found;
}

}  // namespace gradgate::numeric
