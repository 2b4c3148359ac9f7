#include "app/program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "options/command_line.hpp"
#include "record/record.hpp"
#include "record/trial_read.hpp"
#include "session/summary_output.hpp"
#include "world/launcher.hpp"

namespace stallmap::app {
namespace {

bool asks_for_help(const std::string& word) {
  return word == "--help" || word == "-h";
}

base::ExitStatus dispatch(const std::vector<std::string>& words, bool speaks) {
  const auto show = [&](const std::string& text) {
    if (speaks) session::print_out(text);
    return base::ExitStatus::ok;
  };
  if (words.size() < 2) throw base::UsageError("a command is needed\n\n" + program_help());
  const std::vector<std::string> arguments(words.begin() + 2, words.end());
  if (words[1] == "--version") return show(fmt::format("stallmap {}\n", record::version()));
  if (words[1] == "--man") return show(manual_page());
  if (words[1] == "--reference") return show(reference_lines());
  if (asks_for_help(words[1]) || words[1] == "help") {
    const session::Feature* topic = arguments.empty() ? nullptr : features().find(arguments.front());
    return show(topic != nullptr ? command_help(topic->command) : program_help());
  }
  const session::Feature* feature = features().find(words[1]);
  if (feature == nullptr) {
    std::vector<std::string> names;
    for (const session::Feature& any : features().all()) names.push_back(any.command.name);
    const char* hint = words[1].starts_with('-') ? "the command comes first, as in stallmap run --data DIR"
                                                 : "see stallmap --help";
    throw base::UsageError(
        fmt::format("'{}' is not a command{}", words[1], options::suggestion(words[1], names, "", hint)));
  }
  if (std::ranges::any_of(options::own_arguments(feature->command, arguments), asks_for_help))
    return show(command_help(feature->command));
  if (feature->make_job != nullptr) return measure(*feature, words);

  options::Settings settings;
  settings.add(options::parse_command_line(feature->command, arguments));
  return feature->offline(features(), settings);
}

}  // namespace

base::ExitStatus run_program(const std::vector<std::string>& words) {
  record::serve_trial_reads(words);
  // A closed pipe or a file size limit must be an error that can be reported, and not the end of the process.
  // A handler, unlike SIG_IGN, does not pass on to a job that is watched.
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(number, [](int) {}) == SIG_IGN) static_cast<void>(std::signal(number, SIG_IGN));
  }
  // Every task of a launch meets the same usage error. An offline command's tasks may each have their own file.
  const session::Feature* feature = words.size() > 1 ? features().find(words[1]) : nullptr;
  const bool speaks = world::Launch::detect().task == 0 ||
                      (feature != nullptr && feature->offline != nullptr && !feature->command.runs_a_command);
  try {
    return dispatch(words, speaks);
  } catch (const base::Error& error) {
    if (speaks || error.status() != base::ExitStatus::usage) {
      session::print_error(error.what());
    } else {
      // The launcher kills every task when one fails, so task 0 gets a moment to say why.
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
    return error.status();
  } catch (const std::exception& error) {
    session::print_error(error.what());
    return base::ExitStatus::failed;
  }
}

}  // namespace stallmap::app
