

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>

#include "app/program.hpp"
#include "base/text.hpp"

#include "record/record.hpp"

namespace stallmap::app {

namespace {

constexpr const char* kPurpose =
    "finds what stalls the GPUs of a cluster: storage, CPU, network or a GPU, and on which host";

constexpr std::size_t kWidth = 100;
constexpr std::size_t kHelpColumn = 32;

/// The pieces of `text` between `separator`s, joined again into runs of at most `width` characters.
std::vector<std::string> runs_of(const std::string& text, char separator, std::size_t width) {
  std::vector<std::string> runs;
  for (const std::string& piece : base::split(text, separator)) {
    if (runs.empty() || runs.back().size() + 1 + piece.size() > width) {
      runs.push_back(piece);
    } else {
      runs.back() += separator + piece;
    }
  }
  return runs;
}

/// `head`, and from `column` on the text. A long head gets a line of its own.
std::string entry(const std::string& head, std::size_t column, const std::string& text) {
  const std::string next_line = "\n" + std::string(column, ' ');
  return head + (head.size() + 2 > column ? next_line : std::string(column - head.size(), ' ')) +
         base::join(runs_of(text, ' ', kWidth - column), next_line) + "\n";
}

/// A long one goes on after a backslash, so that it can still be pasted into a shell.
std::string example_lines(const std::string& example, std::size_t column) {
  const std::string indent(column, ' ');
  return indent + base::join(runs_of(example, ' ', kWidth - column - 6), " \\\n    " + indent) + "\n";
}

/// The shell's completion reads the names and the choices. So where the choices need several lines, each has
/// the name.
std::string option_lines(const options::Option& option) {
  const std::string name =
      option.letter != 0 ? fmt::format("  -{} [ --{} ]", option.letter, option.name) : "  --" + option.name;
  if (option.value.empty()) return entry(name, kHelpColumn, option.help);
  std::vector<std::string> heads = runs_of(option.value, '|', kWidth - name.size() - 1);
  for (std::string& head : heads) head.insert(0, name + " ");
  return entry(base::join(heads, "\n"), kHelpColumn, option.help);
}

std::string roff(std::string text) {
  boost::algorithm::replace_all(text, "\\", "\\e");
  boost::algorithm::replace_all(text, "-", "\\-");
  // A long list of choices may break.
  boost::algorithm::replace_all(text, "|", "|\\:");
  boost::algorithm::replace_all(text, "'", "\\(aq");
  return "\\&" + text;
}

std::string manual_section(const options::Command& command) {
  std::string text = fmt::format(
      ".SS stallmap {} {}\n{}.\n", command.name,
      command.runs_a_command ? "\\-\\- COMMAND..." : base::join(command.operands, " "), roff(command.summary));
  if (!command.notes.empty()) text += roff(base::join(command.notes, " ")) + "\n";
  for (const std::string& example : command.examples) text += ".IP\n" + roff(example) + "\n";
  for (const options::OptionGroup& group : command.groups) {
    text += fmt::format(".PP\n\\fI{}\\fR\n", roff(group.title));
    for (const options::Option& option : group.options) {
      const std::string letter = option.letter != 0 ? fmt::format("-{}, ", option.letter) : "";
      text += fmt::format(".TP\n\\fB{}\\fR {}\n{}\n", roff(letter + "--" + option.name), roff(option.value),
                          roff(option.help));
    }
  }
  return text;
}

}  // namespace

std::string program_help() {
  std::string text = std::string("stallmap ") + kPurpose + ".\n\nUsage: stallmap COMMAND [options]\n";
  constexpr std::array kTitles{"Commands that run on each node by itself, with no MPI",
                               "Commands that measure, under srun or mpirun or as a single process",
                               "Commands that only read files, and need no MPI or GPU"};
  for (std::size_t kind = 0; kind < kTitles.size(); ++kind) {
    text += fmt::format("\n{}:\n", kTitles.at(kind));
    for (const session::Feature& feature : features().all()) {
      const options::Command& command = feature.command;
      if (kind != (feature.on_each_node ? 0 : feature.make_job != nullptr ? 1 : 2)) continue;
      text +=
          entry("  " + command.name, 14, command.summary + ".") + example_lines(command.examples.front(), 16);
    }
  }
  return text +
         "\nstallmap COMMAND --help lists a command's options, and stallmap --version shows the version.\n";
}

std::string command_help(const options::Command& command) {
  std::string text =
      base::join(runs_of(command.summary + ".", ' ', kWidth), "\n") + "\n\nUsage: " + command.usage() + "\n";
  if (!command.notes.empty()) text += "\n" + base::join(command.notes, "\n") + "\n";
  text += "\nExamples:\n";
  for (const std::string& example : command.examples) text += example_lines(example, 2);
  for (const options::OptionGroup& group : command.groups) {
    text += "\n" + group.title + ":\n";
    for (const options::Option& option : group.options) text += option_lines(option);
  }
  return text;
}

std::string manual_page() {
  std::string text = fmt::format(
      ".TH STALLMAP 1 \"\" \"stallmap {}\"\n.ad l\n.nh\n.SH NAME\nstallmap \\- {}\n"
      ".SH SYNOPSIS\n\\fBstallmap\\fR COMMAND [options]\n.SH DESCRIPTION\n"
      "A measuring command runs under srun or mpirun, with one rank for each GPU, and writes an HDF5 file.\n"
      "Sizes are binary, as in 4K, and durations have a unit, as in 100ms.\n.SH COMMANDS\n",
      record::version(), kPurpose);
  for (const options::Command& command : features().commands()) text += manual_section(command);
  return text +
         ".SH EXIT STATUS\n.TP\n0\nMeasured. A stall is a result, not a failure.\n"
         ".TP\n1\nA command that judges has found a fault.\n.TP\n2\nBad usage or input.\n"
         ".TP\n3\nA measurement failed. The results file holds the finished probes.\n"
         ".TP\n4\nStopped by a signal. The results file holds the finished probes.\n"
         ".PP\nwatch exits with the status of the command that it runs.\n"
         ".SH SEE ALSO\nThe manual is installed in share/doc/stallmap.\n";
}

}  // namespace stallmap::app
