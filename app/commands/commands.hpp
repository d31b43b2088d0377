// The program's commands. Each is defined in the file of its name.
#pragma once

#include "app/cli/arguments.hpp"

namespace cubelet::app {

struct Command {
  const char* name;
  const char* operands;  // for the usage line
  const char* summary;
  std::vector<OptionGroup> options;  // beside the common ones
  const char* examples;              // indented lines
  int (*run)(const Arguments&);      // returns the exit status
};

Command advise_command();
Command compress_command();
Command decompress_command();
Command info_command();
Command verify_command();
Command compare_command();
Command preview_command();
Command bench_command();
Command plugin_path_command();
Command filter_args_command();
Command work_command();

// Picks a command from the words after the program's name, and runs it.
int run_command_line(std::vector<std::string> words);

}  // namespace cubelet::app
