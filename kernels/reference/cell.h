// The kinds of recurrent cell. It includes nothing, so that GPU code can use it too.
#pragma once

namespace gradgate::reference {

// Gates are stacked in PyTorch's order: reset, update, new; or input, forget, cell, output.
enum class Cell { kTanh, kRelu, kGru, kLstm };

}  // namespace gradgate::reference
