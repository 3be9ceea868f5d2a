#pragma once

#include <string>

#include "server/pages/describe.h"
#include "server/pages/tables.h"

namespace gradgate {

// Left-aligned columns, two spaces apart, one line a row whatever the cells hold.
std::string TableText(Table table);

}  // namespace gradgate
