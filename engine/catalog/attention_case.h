// What the cases of attention and of the transformer modules share.
#pragma once

#include <optional>
#include <string>

#include "engine/catalog/entry.h"
#include "kernels/reference/attention.h"

namespace gradgate::catalog {

struct AttentionCase {
  double dropout = 0;
  // All but kAdditive hide later positions: with −∞, with true for those to see, or with true for
  // those to ignore.
  enum { kNone, kAdditive, kCausal, kTrueToSee, kTrueToIgnore } mask = kNone;
  bool padding = false;
  bool bias = true;
  bool extra_key = false;
  bool zero_attention = false;
  // Which of query, key and value are one tensor.
  enum { kDistinct, kKeyIsValue, kAllSame } sharing = kDistinct;
  // Keys and values have another width than queries.
  bool narrow = false;
  enum { kAveraged, kPerHead, kNoWeights } weights = kAveraged;
  std::optional<double> scale;
  // One head of keys and values serves all.
  bool grouped = false;
  bool gelu = false;
  int64_t layers = 1;
  bool final_norm = false;
  bool batch_first = false;
  bool norm_first = false;
  // The module runs as it does in inference, where it calls one fused kernel. Needs `batch_first`.
  bool fused = false;
  // Added to the width, which the heads must divide.
  int64_t surplus = 0;
};

// The rows of every attention operator; and those of every attention module, which include them.
Rows<AttentionCase> MaskRows();
Rows<AttentionCase> AttentionModuleRows();
// The rows with `fused` and `batch_first` set, and `fused_` before their names.
Rows<AttentionCase> FusedRows(Rows<AttentionCase> rows);

int64_t Width(const Builder& b, const AttentionCase& o);

// An input [length, batch, width], or [batch, length, width].
Slot Sequence(Builder& b, const AttentionCase& o, const char* name, const char* length,
              int64_t width);
// Converts between a sequence as the module has it and as the decomposition does.
Tensor SwapBatch(const Tensor& x, const AttentionCase& o);

// Every query can see the first key, since a softmax over no keys has no value.
struct MaskSlots {
  Slot scores = Builder::Absent(), padding = Builder::Absent();

  MaskSlots(Builder& b, const AttentionCase& o, const std::string& stem, int64_t queries,
            int64_t keys);

  reference::Masks operator*() const { return {*scores, *padding}; }
};

// Puts the module in the case's mode. Returns the case with the dropout rate of that mode.
AttentionCase InMode(Builder& b, AttentionCase o, const Module& module);

// The parameters whose names begin with `stem`.
reference::Projection ProjectionOf(const NamedSlots& p, const std::string& stem);
reference::Multihead MultiheadOf(const NamedSlots& p, const std::string& stem, int64_t heads,
                                 const AttentionCase& o);

// A module calls its fused kernel only while autograd is off, and that kernel has no backward. For
// a `fused` case, this gives the values of that call, with the derivatives of the ordinary one.
Builder::Body FusedIfAsked(const AttentionCase& o, Builder::Body run);

}  // namespace gradgate::catalog
