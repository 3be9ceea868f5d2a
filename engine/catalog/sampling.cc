#include "kernels/reference/sampling.h"

#include <cmath>

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using ref::Filter;
using ref::Outside;

struct Sample {
  int64_t dims = 2;
  Filter filter = Filter::kNearest;
  bool align_corners = false;
  // Of the output. Empty: the input's, times `scale`.
  Ints sizes;
  double scale = 2;
  // Nearest to the centre.
  bool exact = false;
  Outside outside = Outside::kZeros;
};

using O = const Sample&;

const char* ModeOf(O o) {
  if (o.filter == Filter::kNearest) return o.exact ? "nearest-exact" : "nearest";
  if (o.filter == Filter::kCubic) return "bicubic";
  return o.dims == 1 ? "linear" : o.dims == 2 ? "bilinear" : "trilinear";
}

Instance Upsample(Builder& b, O o) {
  ref::Resize resize{
      .sizes = o.sizes, .filter = o.filter, .align_corners = o.align_corners, .centred = o.exact};
  Keywords options = {{"mode", ModeOf(o)}};
  if (o.filter != Filter::kNearest || o.align_corners)
    options.push_back({"align_corners", o.align_corners});
  if (o.sizes.empty()) {
    resize.scales.assign(o.dims, o.scale);
    for (const int64_t size : b.Spatial(o.dims))
      resize.sizes.push_back(static_cast<int64_t>(std::floor(static_cast<double>(size) * o.scale)));
    options.push_back({"scale_factor", o.scale});
  } else {
    options.push_back({"size", o.sizes});
  }
  const Module module("Upsample", {}, options);
  const Slot x = b.Images(o.dims);
  return b.Finish([=] { return module.Forward({*x}); }, [=] { return ref::Upsample(*x, resize); });
}

// The rows for one filter in some dimensions, with `stem` before their names.
Rows<Sample> Resizings(const std::string& stem, int64_t dims, Filter filter) {
  const Ints sizes = Last(dims, {3, 7, 11});
  Rows<Sample> rows = {{stem + "size", {dims, filter, false, sizes}},
                       {stem + "fraction", {.dims = dims, .filter = filter, .scale = 0.8}},
                       {stem + "channels_last", {dims, filter}, kChannelsLast}};
  if (filter == Filter::kNearest) {
    rows.push_back({stem + "exact", {.dims = dims, .sizes = sizes, .exact = true}});
  } else {
    rows.push_back({stem + "align_corners", {dims, filter, true, sizes}});
  }
  return rows;
}

Instance AffineGrid(Builder& b, O o) {
  const Ints sizes = b.Spatial(o.dims);
  Ints shape = {b.size("batch"), 1};
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  const Slot theta = b.Input("theta", b.Batched({o.dims, o.dims + 1}));
  return b.Finish([=] { return CallFunctional("affine_grid", {*theta, shape, o.align_corners}); },
                  [=] { return ref::AffineGrid(*theta, sizes, o.align_corners); });
}

Instance GridSample(Builder& b, O o) {
  Ints points = Last(o.dims, {2, 2, 3});
  points.push_back(o.dims);
  // Wide enough for points outside the image.
  const Slot x = b.Images(o.dims), grid = b.Input("grid", b.Batched(points), {-1.4375, 1.4375});
  return b.Finish(
      [=] {
        return CallTorch("grid_sampler", {*x, *grid, static_cast<int64_t>(o.filter),
                                          static_cast<int64_t>(o.outside), o.align_corners});
      },
      [=] { return ref::GridSample(*x, *grid, o.filter, o.outside, o.align_corners); });
}

Rows<Sample> Samplings(int64_t dims) {
  Rows<Sample> rows = {
      {"default", {dims, Filter::kLinear}},
      {"align_corners", {dims, Filter::kLinear, true}},
      {"border", {.dims = dims, .filter = Filter::kLinear, .outside = Outside::kBorder}},
      {"reflection", {.dims = dims, .filter = Filter::kLinear, .outside = Outside::kReflection}},
      {"aligned_reflection",
       {.dims = dims,
        .filter = Filter::kLinear,
        .align_corners = true,
        .outside = Outside::kReflection}},
      {"nearest", {dims}}};
  if (dims == 3) return rows;
  return Join(
      rows, {{"bicubic", {dims, Filter::kCubic}},
             {"bicubic_border", {.filter = Filter::kCubic, .outside = Outside::kBorder}},
             {"bicubic_reflection", {.filter = Filter::kCubic, .outside = Outside::kReflection}}});
}

}  // namespace

Entries Sampling() {
  struct Mode {
    const char* name;
    int64_t dims;
    Filter filter;
  };
  Entries entries = {
      {"", "affine_grid", ImageSizes(3),
       Cases<Sample>(
           AffineGrid,
           {{"default", {}}, {"align_corners", {.align_corners = true}}, {"volume", {3}}})},
      {"", "grid_sampler_2d", ImageSizes(2), Cases(GridSample, Samplings(2)), kAccepted},
      {"", "grid_sampler_3d", ImageSizes(3), Cases(GridSample, Samplings(3)), kAccepted}};
  Rows<Sample> all = {
      {"default", {}},
      {"aligned_nearest", {.align_corners = true}, kBatch, "align_corners option can only be set"}};
  for (const auto& [name, dims, filter] : {Mode{"nearest", 1, Filter::kNearest},
                                           {"nearest", 2, Filter::kNearest},
                                           {"nearest", 3, Filter::kNearest},
                                           {"linear", 1, Filter::kLinear},
                                           {"bilinear", 2, Filter::kLinear},
                                           {"trilinear", 3, Filter::kLinear},
                                           {"bicubic", 2, Filter::kCubic}}) {
    all = Join(all, Resizings(Named(name, dims) + "_", dims, filter));
    entries.push_back({"", "upsample_" + Named(name, dims), ImageSizes(dims),
                       Cases(Upsample, Resizings("", dims, filter))});
  }
  entries.push_back({"Upsample", "", ImageSizes(3), Cases(Upsample, all, {kEmptyBatch})});
  return entries;
}

}  // namespace gradgate::catalog
