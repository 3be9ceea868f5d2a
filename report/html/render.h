// The files of templates/, which are compiled in. Thread-safe.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace gradgate::html {

// Every string of `data` is escaped. Throws if it lacks a name that the template uses.
std::string Render(const std::string& name, const nlohmann::json& data);

// Allows only the pages' own script and style sheet, and requests to the page's own origin.
const std::string& ContentSecurityPolicy();

}  // namespace gradgate::html
