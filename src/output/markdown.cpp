#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "output/exports.hpp"
#include "output/layout.hpp"
#include "output/text.hpp"

namespace stallmap::output {
namespace {

bool is_word(std::string_view text, std::size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

/// Whether CommonMark, or GitHub's links, mentions, emoji and formulas, could give the character a meaning.
bool is_markup(std::string_view text, std::size_t at) {
  const char letter = text[at];
  if (letter == '_') return !is_word(text, at - 1) || !is_word(text, at + 1);
  if (letter == ':')
    return at + 1 < text.size() && std::string_view(" 0123456789").find(text[at + 1]) == std::string_view::npos;
  if (letter == '.' && at >= 3 && base::lower_case(text.substr(at - 3, 3)) == "www") return true;
  return std::string_view("\\`*[]<>|&~$#@").find(letter) != std::string_view::npos;
}

/// For use within a line.
std::string plain(const std::string& raw) {
  const std::string text = base::printable(base::trim(raw));
  std::string escaped;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (is_markup(text, at)) escaped += '\\';
    escaped += text[at] == '\n' ? ' ' : text[at];
    // GitHub finds mentions and addresses after it has undone the escapes, but not across a comment.
    if (text[at] == '@') escaped += "<!-- -->";
  }
  return escaped;
}

std::string fenced(const std::string& raw) {
  const std::string text = base::printable(raw);
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  const std::size_t first = text.find_first_not_of('\n');
  if (first == std::string::npos) return "";
  return fmt::format("{0}text\n{1}\n{0}\n\n", fence,
                     text.substr(first, text.find_last_not_of('\n') + 1 - first));
}

std::string notices(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  std::string text;
  // The verdict of run is about rates alone.
  for (const record::Finding& finding : diagnosis.findings) {
    if (diagnosis.verdict && finding.severity == record::Severity::fail && text.empty())
      text = "> **Failure:** " + plain(finding.text) + "\n\n";
  }
  const std::string device = record::text_of(record.settings, "device");
  if (device == "simulated") text += "> **Simulated GPUs:** no figure here is a measurement.\n\n";
  if (device == "emulated") text += "> **Emulated device:** no GPU took part.\n\n";
  if (record.status != record::run_status::kComplete) {
    text += fmt::format(
        "> **Partial run ({}).** {}\n\n",
        record.status == record::run_status::kRunning ? "killed, or still running" : plain(record.status),
        plain(record.error));
  }
  return text;
}

std::string findings_table(std::vector<record::Finding> findings) {
  if (findings.empty()) return "";
  std::ranges::stable_sort(findings, std::greater(), &record::Finding::severity);
  std::string text = "| Severity | Kind | Hosts | Finding |\n|---|---|---|---|\n";
  for (const record::Finding& finding : findings) {
    text += fmt::format("| {} | {} | {} | {} |\n", name_of(finding.severity), plain(finding.kind),
                        plain(base::host_list(finding.hosts)), plain(finding.text));
  }
  return text + "\n";
}

}  // namespace

std::string markdown(const Printer& printer, const record::RunRecord& record,
                     const record::Diagnosis& diagnosis, const std::string& results_path) {
  const bool of_verdict = diagnosis.verdict && diagnosis.headline.empty();
  const std::string answer = of_verdict ? diagnosis.verdict->text : diagnosis.headline;
  std::string body = command_text(printer, record, diagnosis);
  if (const std::string lines = lead_text(diagnosis); body.starts_with(lines)) body.erase(0, lines.size());
  std::string lead = answer.empty() ? "" : "**" + plain(answer) + "**\n\n";
  if (!diagnosis.next_step.empty()) lead += kWhatToDo + plain(diagnosis.next_step) + "\n\n";
  if (const std::string& detail = of_verdict ? diagnosis.verdict->detail : diagnosis.detail; !detail.empty())
    lead += plain(detail) + "\n\n";
  return fmt::format("## stallmap {}, {}\n\n{}{}{}{}{} stallmap {}.\n\n{}", plain(record.command),
                     plain(record.started), notices(record, diagnosis), lead, fenced(body),
                     findings_table(diagnosis.findings),
                     plain(footer(record, "") + "From " + results_path + ", by"), plain(record.tool_version),
                     fenced(record.command_line));
}

}  // namespace stallmap::output
