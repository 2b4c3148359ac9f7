#include "options/command_line.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <boost/program_options.hpp>
#include <boost/program_options/value_semantic.hpp>

#include "base/text.hpp"

namespace stallmap::options {

namespace {

namespace po = boost::program_options;

std::string see_help(const Command& command) {
  return fmt::format("see stallmap {} --help", command.name);
}

po::options_description describe(const Command& command) {
  po::options_description all;
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) {
      const std::string names = option.letter != 0 ? option.name + ',' + option.letter : option.name;
      if (option.value.empty()) {
        all.add_options()(names.c_str(), "");
      } else {
        all.add_options()(names.c_str(), po::value<std::string>());
      }
    }
  }
  return all;
}

std::vector<po::option> split_options(const Command& command, std::vector<std::string> arguments) {
  // nccl-tests writes --warmup_iters.
  for (std::string& word : arguments) {
    if (word.starts_with("--")) std::replace(word.begin(), std::find(word.begin(), word.end(), '='), '_', '-');
  }
  // An abbreviation that works today would break a script when a like option is added.
  constexpr int kStyle = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
  const po::options_description described = describe(command);
  try {
    return po::command_line_parser(arguments).options(described).style(kStyle).run().options;
  } catch (const po::unknown_option& error) {
    const std::string word = error.get_option_name().substr(0, error.get_option_name().find('='));
    const std::string bare = word.substr(std::min(word.find_first_not_of('-'), word.size()));
    throw base::UsageError(fmt::format("{} has no option {}{}", command.name, word,
                                       suggestion(bare, command.option_names(), "--", see_help(command))));
  } catch (const po::error& error) {
    throw base::UsageError(fmt::format("{}; {}", error.what(), see_help(command)));
  }
}

void add_option(const Command& command, const std::vector<std::string>& own, const po::option& option,
                std::string value, std::vector<Setting>& settings) {
  const std::string flag = "--" + option.string_key;
  // Within a group, as in -wr, a flag has no word of its own.
  const char letter = command.find(option.string_key)->letter;
  const bool by_letter =
      letter != 0 && (option.original_tokens.empty() || !option.original_tokens.front().starts_with(flag));
  const bool own_word = std::ranges::count(own, value) > 0;
  // IOR and mdtest take -o=PATH.
  if (by_letter && !own_word && value.starts_with('=')) value.erase(0, 1);
  if (own_word && value.starts_with("--")) {
    throw base::UsageError(fmt::format("{} needs a value, but is followed by {}", flag, value));
  }
  const auto earlier = std::find_if(settings.begin(), settings.end(),
                                    [&](const auto& setting) { return setting.name == option.string_key; });
  if (earlier != settings.end() && command.find(option.string_key)->repeats) {
    earlier->value += "," + value;
    return;
  }
  settings.push_back({option.string_key, value, by_letter ? std::string{'-', letter} : flag});
}

}  // namespace

std::vector<std::string> own_arguments(const Command& command, const std::vector<std::string>& arguments) {
  return {arguments.begin(), command.runs_a_command ? std::ranges::find(arguments, "--") : arguments.end()};
}

std::vector<Setting> parse_command_line(const Command& command, const std::vector<std::string>& arguments) {
  std::vector<Setting> settings;
  std::size_t operands = 0;
  const std::vector<std::string> own = own_arguments(command, arguments);
  if (command.runs_a_command) {
    if (arguments.size() < own.size() + 2) {
      throw base::UsageError(fmt::format("{} needs -- and then the command to run, as in: {}", command.name,
                                         command.examples.front()));
    }
    const std::vector<std::string> words(arguments.begin() + std::ssize(own) + 1, arguments.end());
    settings.push_back({"COMMAND", base::join(words, std::string_view("\0", 1)) + '\0', "COMMAND"});
  }
  for (const po::option& option : split_options(command, own)) {
    std::string value = option.value.empty() ? "on" : option.value.front();
    if (option.position_key < 0) {
      add_option(command, own, option, value, settings);
    } else if (operands < command.operands.size()) {
      const std::string& name = command.operands[operands++];
      settings.push_back({name, value, name});
    } else if (operands > 0 && command.operands.back().ends_with("...")) {
      std::ranges::find(settings, command.operands.back(), &Setting::name)->value += '\0' + value;
    } else {
      const bool takes_data = command.find("data") != nullptr;
      throw base::UsageError(fmt::format("{} does not expect '{}'; {}{}", command.name, value,
                                         takes_data ? "a data folder follows --data; " : "",
                                         see_help(command)));
    }
  }
  if (operands < command.operands.size()) {
    throw base::UsageError(fmt::format("{} needs {}, as in: {}", command.name, command.operands[operands],
                                       command.examples.front()));
  }
  return settings;
}

std::vector<Setting> settings_for(const Command& command, const std::vector<Command>& commands,
                                  const std::vector<Setting>& file) {
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Command& any : commands) names.push_back(any.name);
  std::vector<Setting> general;
  std::vector<Setting> own;
  for (const Setting& setting : file) {
    const auto found = std::ranges::find(commands, setting.section, &Command::name);
    const Command* section = found != commands.end() ? &*found : nullptr;
    if (!setting.section.empty() && section == nullptr) {
      throw base::UsageError(fmt::format("{} is under '{}', which is not a command{}", setting.origin,
                                         setting.section,
                                         suggestion(setting.section, names, "", "see stallmap --help")));
    }
    const bool known = std::any_of(commands.begin(), commands.end(), [&](const Command& any) {
      return (section == nullptr || section == &any) && any.find(setting.name) != nullptr;
    });
    if (!known) {
      const Command& meant = section != nullptr ? *section : command;
      throw base::UsageError(setting.origin + " is not an option" +
                             suggestion(setting.name, meant.option_names(), "", see_help(meant)));
    }
    if (setting.name == "config")
      throw base::UsageError(setting.origin + ": one config file cannot name another");
    if (command.find(setting.name) == nullptr) continue;
    if (section == nullptr) general.push_back(setting);
    if (setting.section == command.name) own.push_back(setting);
  }
  general.insert(general.end(), own.begin(), own.end());
  return general;
}

std::string shell_line(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  quoted.reserve(words.size());
  for (const std::string& word : words) quoted.push_back(base::shell_word(base::without_login(word)));
  return base::join(quoted, " ");
}

}  // namespace stallmap::options
