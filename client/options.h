// The parts of the command line that several commands share.
#pragma once

#include <string>
#include <vector>

#include "client/arguments.h"

namespace CLI {
class App;
}

namespace gradgate {

// `examples` are command lines without `gradgate`, one a line.
CLI::App& AddCommand(CLI::App& app, const char* name, const char* help, const char* examples);
std::string ExamplesText(const char* examples);

// Repeatable, and taken as typed: CLI11 would split a vector's value at the commas of `[1,2]`.
void AddRepeated(CLI::App& command, const char* name, std::vector<std::string>& values,
                 const char* form, const char* help);

// One argument at a time, so that a subject after it is not taken for another value.
void AddList(CLI::App& command, const char* name, std::vector<std::string>& values,
             const char* help, const char* form = "LIST");

void AddExecutorOptions(CLI::App& command, Arguments& arguments);
void AddLabelOption(CLI::App& command, Arguments& arguments, const char* help);

}  // namespace gradgate
