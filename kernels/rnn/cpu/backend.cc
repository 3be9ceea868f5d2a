// Shares the CPU kernels' work among PyTorch's threads.
#include "kernels/rnn/backend.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>

#include "kernels/rnn/cpu/gates.h"
#include "kernels/rnn/cpu/product.h"
#include "kernels/rnn/cpu/threads.h"

namespace gradgate::rnn {
namespace {

// So few rows' gates are still in the last-level cache when the steps read them.
constexpr int64_t kBatchedRows = 768;
// The least work that is worth waking a thread for: 2 or 3 µs of each kind.
constexpr int64_t kMinMultiplyAddBytes = 800'000;
constexpr int64_t kMinGateBytes = 24'000;
constexpr int64_t kMinCopiedBytes = 100'000;
// For a thread to run sequences by itself: enough of them to fill a tile, and weights that fit L2.
constexpr int64_t kMinSequences = 4;
constexpr int64_t kMaxCachedBytes = 1 << 20;
// A product of fewer rows takes as long as one of this many, since reading the panels dominates.
constexpr int64_t kMinCostedRows = 3;
// The narrowest panel takes this fraction of a whole one's time.
constexpr int64_t kNarrowPanelDivisor = 3;
// Rows are summed in blocks, which keeps the partial sums in L1 and their rounding error small.
constexpr int64_t kSummedRows = 64, kSummedColumns = 256;

template <typename T>
cpu::Matrix<T> Typed(const Matrix& matrix) {
  return {static_cast<T*>(matrix.data()), matrix.rows, matrix.columns, matrix.row_stride,
          matrix.column_stride};
}

template <typename T>
void StoreOrAdd(const T* from, int64_t count, T* to, bool add) {
  add ? std::transform(from, from + count, to, to, std::plus()) : std::copy_n(from, count, to);
}

template <typename T>
class Cpu final : public Backend {
 public:
  explicit Cpu(int threads) : threads_(threads) {}

  int64_t BatchedRows() const override { return kBatchedRows; }

  int64_t PackedSize(int64_t rows, int64_t columns) const override {
    return Panels(columns) * rows * panel_width_;
  }

  // Faulting fresh memory in by small pages would take a tenth of a large layer's time.
  void AdviseNewMemory(const Buffer& buffer) const override {
    constexpr size_t kHugePage = 2 << 20;
    void* start = buffer.Address(0);
    size_t bytes = buffer.bytes();
    if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
      madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }

  void Execute(const std::function<void()>& work) const override {
    const py::GilReleased released;
    work();
  }

  Matrix Pack(const Matrix& matrix, const Matrix& space) const override {
    InParallel(Panels(matrix.columns), PackedSize(matrix.rows, matrix.columns) * kBytes,
               kMinCopiedBytes, [&](int64_t begin, int64_t end) {
                 cpu::Pack(Typed<const T>(matrix), static_cast<T*>(space.data()), begin, end);
               });
    return space;
  }

  // Tiles are numbered down one panel after another. So a thread gets the same panels at each step,
  // and finds them in its own cache; and a narrow product is still shared evenly.
  void Multiply(const Matrix& left, const Matrix& packed, const Matrix& result,
                bool add) const override {
    const auto a = Typed<const T>(left);
    const auto c = Typed<T>(result);
    const T* const b = static_cast<const T*>(packed.data());
    const int64_t work = std::max(a.rows, kMinCostedRows) * a.columns * c.columns * kBytes;
    if (!WorthSharing(work, kMinMultiplyAddBytes))
      return cpu::Multiply(a, b, c, add, 0, Panels(c.columns));

    const int64_t tiles = DivideUp(a.rows, cpu::kTileRows);
    const auto multiply = [&](int64_t at, int64_t end) {
      while (at < end) {
        const int64_t panel = at / tiles, tile = at % tiles;
        const int64_t count = std::min(tiles - tile, end - at);
        const int64_t panels = count == tiles ? (end - at) / tiles : 1;
        const int64_t top = tile * a.rows / tiles, bottom = (tile + count) * a.rows / tiles;
        cpu::Multiply(a.Rows(top, bottom), b, c.Rows(top, bottom), add, panel, panel + panels);
        at += count * panels;
      }
    };
    const int64_t all = Panels(c.columns) * tiles;
    if (all == 1) return multiply(0, all);
    // Each thread gets an equal number of the tiles' columns, since the last panel may be narrow.
    const int64_t width = panel_width_, whole = all - tiles;
    const int64_t last = std::max(width / kNarrowPanelDivisor, (c.columns - 1) % width + 1);
    const auto tile_at = [&](int64_t column) {
      return column <= whole * width ? (column + width / 2) / width
                                     : whole + (column - whole * width + last / 2) / last;
    };
    InParallel(whole * width + tiles * last, work, kMinMultiplyAddBytes,
               [&](int64_t begin, int64_t end) { multiply(tile_at(begin), tile_at(end)); });
  }

  void Copy(const Matrix& from, const Matrix& result, bool add) const override {
    for (int64_t i = 0; i < from.rows; ++i)
      StoreOrAdd(Row(from, i), from.columns, Row(result, i), add);
  }

  void SumRows(const Matrix& from, const Matrix& result, bool add) const override {
    const auto sum_columns = [&](int64_t begin, int64_t end) {
      std::array<T, kSummedColumns> partial;
      for (int64_t top = 0; top < from.rows; top += kSummedRows) {
        for (int64_t j = begin; j < end; j += kSummedColumns) {
          const int64_t count = std::min(kSummedColumns, end - j);
          for (int64_t i = top; i < std::min(from.rows, top + kSummedRows); ++i)
            StoreOrAdd(Row(from, i) + j, count, partial.data(), i > top);
          StoreOrAdd(partial.data(), count, Row(result, 0) + j, add || top > 0);
        }
      }
    };
    InParallel(from.columns, from.rows * from.columns * kBytes, kMinCopiedBytes, sum_columns);
  }

  void Zero(const Matrix& result) const override {
    for (int64_t i = 0; i < result.rows; ++i) std::fill_n(Row(result, i), result.columns, T{0});
  }

  // A thread that takes some sequences through all the steps waits for no other thread and shares
  // no data with them, but it reads all of the weights at each step. Where that does not pay, the
  // threads share each step instead.
  void ForSequences(std::span<const Step> steps, int64_t weight_bytes,
                    const SequenceLoop& loop) const override {
    const int64_t batch = BatchOf(steps), each = batch / threads_;
    if (steps.front().count != steps.back().count || each < kMinSequences ||
        weight_bytes > kMaxCachedBytes ||
        each * std::ssize(steps) * weight_bytes < kMinMultiplyAddBytes) {
      return loop(*this, {0, batch});
    }
    InParallel(batch, batch, 1, [&](int64_t begin, int64_t end) { loop(Cpu(1), {begin, end}); });
  }

  void Gates(const Tape& tape, const Step& step, const Matrix& state_product,
             Range sequences) const override {
    ShareGates(tape, sequences, [&](Range own) {
      cpu::Gates(tape, step, state_product.data(), own.begin, own.end);
    });
  }

  void GatesBackward(const Tape& tape, const Adjoints& adjoints, const Step& step,
                     Range sequences) const override {
    ShareGates(tape, sequences,
               [&](Range own) { cpu::GatesBackward(tape, adjoints, step, own.begin, own.end); });
  }

 private:
  static constexpr int64_t kBytes = sizeof(T);

  static T* Row(const Matrix& matrix, int64_t i) {
    return static_cast<T*>(matrix.data()) + i * matrix.row_stride;
  }

  int64_t Panels(int64_t columns) const { return DivideUp(columns, panel_width_); }

  bool WorthSharing(int64_t work, int64_t min_work) const {
    return threads_ > 1 && work >= 2 * min_work;
  }

  // Calls body(begin, end) on ranges that cover `count` items, with `min_work` or more in each.
  template <typename Body>
  void InParallel(int64_t count, int64_t work, int64_t min_work, Body body) const {
    if (count < 2 || !WorthSharing(work, min_work)) return body(0, count);
    const auto call = [](void* context, int64_t begin, int64_t end) {
      (*static_cast<Body*>(context))(begin, end);
    };
    cpu::ParallelFor(threads_, count, DivideUp(count, work / min_work), call, &body);
  }

  template <typename Body>
  void ShareGates(const Tape& tape, Range sequences, Body body) const {
    InParallel(sequences.size(), sequences.size() * GatesOf(tape.cell) * tape.hidden * kBytes,
               kMinGateBytes, [&](int64_t begin, int64_t end) {
                 body(Range{begin, end}.Shifted(sequences.begin));
               });
  }

  const int threads_;
  const int64_t panel_width_ = cpu::PanelWidth<T>();
};

}  // namespace

std::unique_ptr<Backend> CpuBackend(bool doubles) {
  const int threads = static_cast<int>(Torch("get_num_threads")().AsInt());
  if (doubles) return std::make_unique<Cpu<double>>(threads);
  return std::make_unique<Cpu<float>>(threads);
}

}  // namespace gradgate::rnn
