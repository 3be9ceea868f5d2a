// The kinds of recurrent cell. No libtorch, so that GPU code can name them too.
#pragma once

namespace gradgate::reference {

// Gates are stacked in PyTorch's order: reset, update, new; or input, forget, cell, output.
enum class Cell { kTanh, kRelu, kGru, kLstm };

}  // namespace gradgate::reference
