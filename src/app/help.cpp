#include <sstream>

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>
#include <boost/program_options/value_semantic.hpp>

#include "app/program.hpp"
#include "base/text.hpp"
#include "options/command_line.hpp"
#include "record/record.hpp"

namespace stallmap::app {

namespace {

constexpr const char* kPurpose =
    "finds what stalls the GPUs of a cluster: storage, CPU, network or a GPU, and on which host";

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

namespace po = boost::program_options;

std::string program_help() {
  std::string text = std::string("stallmap ") + kPurpose + ".\n\nUsage: stallmap COMMAND [options]\n";
  constexpr std::array kTitles{"On each node, with no MPI",
                               "Measuring, under srun or mpirun or as one rank alone",
                               "Offline, with no MPI or GPU"};
  for (std::size_t kind = 0; kind < kTitles.size(); ++kind) {
    text += fmt::format("\n{}:\n", kTitles.at(kind));
    for (const session::Feature& feature : features().all()) {
      const options::Command& command = feature.command;
      if (kind != (feature.on_each_node ? 0 : feature.make_job != nullptr ? 1 : 2)) continue;
      text += fmt::format("  {:<12}{}\n  {:<12}  {}\n", command.name, command.summary, "",
                          command.examples.front());
    }
  }
  return text +
         "\nstallmap COMMAND --help lists a command's options, and stallmap --version shows the version.\n";
}

std::string command_help(const options::Command& command) {
  std::ostringstream text;
  text << command.summary << ".\n\nUsage: stallmap " << command.name;
  for (const std::string& operand : command.operands) text << ' ' << operand;
  text << " [options]" << (command.runs_a_command ? " -- COMMAND..." : "") << "\n\nExamples:\n  "
       << base::join(command.examples, "\n  ") << '\n'
       << options::describe(command);
  return text.str();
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
