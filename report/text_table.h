// Lays a table out for a terminal. Thread-safe.
#pragma once

#include <string>

#include "report/phrases.h"
#include "report/tables.h"

namespace gradgate {

// Left-aligned columns, two spaces apart, one line a row whatever the cells hold.
std::string TableText(Table table);

}  // namespace gradgate
