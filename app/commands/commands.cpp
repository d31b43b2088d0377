#include "app/commands/commands.hpp"

#include <algorithm>

#include "app/cli/options.hpp"

namespace cubelet::app {
namespace {

std::vector<Command> all_commands() {
  return {
      advise_command(),      compress_command(),    decompress_command(), info_command(),
      verify_command(),      compare_command(),     preview_command(),    bench_command(),
      plugin_path_command(), filter_args_command(), work_command(),
  };
}

std::string overview_of(const std::vector<Command>& commands) {
  std::string text(
      "cubelet compresses the 3D volumes in HDF5 files to within an error bound.\n\n"
      "Usage: cubelet COMMAND [OPTION]... [FILE]...\n\nCommands:\n");
  for (const Command& command : commands)
    text += fmt::format("  {:<12} {}\n", command.name, command.summary);
  return text +
         "\nExamples:\n"
         "  cubelet advise run.h5                     shows what each bound would give\n"
         "  cubelet compress run.h5 --rel 1e-3        writes run.cbl.h5\n"
         "  cubelet compare run.h5 run.cbl.h5         checks the bound\n"
         "  cubelet decompress run.cbl.h5 -o back.h5\n\n"
         "In Python, 'import cubelet' lets h5py, netCDF4 and xarray read run.cbl.h5.\n"
         "'cubelet COMMAND --help' lists a command's options, and 'cubelet --version' the "
         "version.\n"
         "Exit status: 0 done, 1 failed, 2 wrong usage.\n";
}

void print_version() {
  fmt::print("cubelet {}\ninstruction sets: {}\nGPU architectures: {}\nlibhdf5: {}{}\n", version(),
             instruction_sets(), CUBELET_GPU_ARCHITECTURES, h5::library_version(),
             h5::may_open_files_at_once() ? ", thread-safe" : "");
}

std::string help_of(const Command& command) {
  return fmt::format("Usage: cubelet {} {}\n\n{}\n{}\nExamples:\n{}", command.name,
                     command.operands, command.summary, describe_options(command.options),
                     command.examples);
}

// The build makes the manual page with this.
void print_manual(const std::vector<Command>& commands) {
  fmt::print(
      ".TH CUBELET 1 \"\" \"cubelet {}\"\n.SH NAME\ncubelet \\- compress arrays to within an error "
      "bound\n",
      version());
  const auto section = [](std::string_view title, const std::string& text) {
    fmt::print(".SH {}\n.nf\n", title);
    for (const char letter : text) letter == '-' ? fmt::print("\\-") : fmt::print("{}", letter);
    fmt::print(".fi\n");
  };
  section("DESCRIPTION", overview_of(commands) + describe_options({common_options()}));
  for (const Command& command : commands) section(command.name, help_of(command));
  section("ENVIRONMENT",
          "HDF5_PLUGIN_PATH   folders of HDF5 filters; 'cubelet plugin-path' prints cubelet's own\n"
          "CUBELET_CACHE_MIB  the most that the plugin keeps of decoded bricks (default: 512)\n");
}

int run_command(Command command, const std::vector<std::string>& words) {
  command.options.push_back(common_options());
  try {
    const Arguments arguments(command.options, words);
    if (!arguments.has("help")) {
      check_common_options(arguments);
      return command.run(arguments);
    }
  } catch (const UsageError& error) {
    throw UsageError("{} (see 'cubelet {} --help')", error.what(), command.name);
  }
  fmt::print("{}", help_of(command));
  return 0;
}

}  // namespace

int run_command_line(std::vector<std::string> words) {
  const std::vector<Command> commands = all_commands();
  if (words.empty()) throw UsageError("no command is given (see 'cubelet --help')");
  if (words[0] == "--version" || words[0] == "-V") {
    print_version();
    return 0;
  }
  if (words[0] == "--manual") {
    print_manual(commands);
    return 0;
  }
  if (words[0] == "help") words[0] = "--help";
  // Options may stand before the command, too.
  const auto end = words[0].starts_with('-') ? words.end() : words.begin() + 1;
  for (auto word = words.begin(); word != end; ++word) {
    const auto command = std::ranges::find(commands, *word, &Command::name);
    if (command == commands.end()) continue;
    words.erase(word);
    return run_command(*command, words);
  }
  if (words[0] != "--help" && words[0] != "-h") {
    throw UsageError("'{}' is not a command (see 'cubelet --help')", words[0]);
  }
  fmt::print("{}", overview_of(commands));
  return 0;
}

}  // namespace cubelet::app
