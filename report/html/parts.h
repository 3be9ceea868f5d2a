// The data of the templates that several pages include. Pure functions.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "report/html/links.h"
#include "report/html/picture.h"
#include "report/tables.h"

namespace gradgate::html {

using nlohmann::json;

// To a template, an empty string is true and null is false.
inline json OrNull(std::string text) { return text.empty() ? json() : json(std::move(text)); }

// Gives a cell's address from its text, by the heading of its column.
using ColumnLinks = std::map<std::string, std::function<std::string(const std::string&)>>;

// For table.html. Null if the table has no rows. Blank columns are left out.
json TableData(std::string_view title, const Table& table, const ColumnLinks& column_links = {});

// For facts.html. Facts with no text are left out.
struct Fact {
  std::string name, text, link;
};
json FactsData(const std::vector<Fact>& facts);

// For picture.html.
json PictureData(const Picture& picture, const Links& links);

}  // namespace gradgate::html
