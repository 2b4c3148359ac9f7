#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "options/text_file.hpp"
#include "site/readers.hpp"

namespace stallmap::site {
namespace {

/// What lies between the next `open` and `close`; `rest` then begins behind it. Empty if there is none.
std::string_view take(std::string_view& rest, char open, char close) {
  const std::size_t begin = rest.find(open);
  const std::size_t end = begin == std::string_view::npos ? begin : rest.find(close, begin + 1);
  if (end == std::string_view::npos) return {};
  const std::string_view inside = rest.substr(begin + 1, end - begin - 1);
  rest.remove_prefix(end + 1);
  return inside;
}

/// "MF0;leaf-04:MQM9701/U1" is leaf-04. A chassis has several switches under one name, so those keep their
/// slot.
std::string switch_name(std::string_view description) {
  if (!description.starts_with("MF0;")) return std::string(description);
  description.remove_prefix(4);
  const std::size_t slot = description.find('/');
  const std::size_t unit = description.rfind('/');
  return std::string(description.substr(0, description.find(':')))
      .append(slot < unit ? description.substr(slot, unit - slot) : "");
}

/// The host and the device of a record's first line; nothing unless it is a host's adapter.
std::optional<CableRow> adapter_in(std::string_view line) {
  const std::string_view kind = options::words_in(line)[0];
  take(line, '"', '"');
  const std::string_view description = take(line, '"', '"');
  if ((kind != "Ca" && kind != "Hca") || description.find("Aggregation Node") != std::string_view::npos)
    return std::nullopt;
  const std::vector<std::string_view> words = options::words_in(description);
  // An adapter that no host has named describes its model.
  return words.size() != 2 ? CableRow{}
                           : CableRow{.host = std::string(words[0].substr(0, words[0].find('.'))),
                                      .nic = std::string(words[1])};
}

/// Such as 4xNDR.
std::string link_in(std::string_view rest) {
  const std::vector<std::string_view> words = options::words_in(rest);
  const auto link = std::ranges::find_if(
      words, [](std::string_view word) { return word.find('x') != std::string_view::npos; });
  return link != words.end() ? std::string(*link) : "";
}

}  // namespace

std::vector<TrunkRow> parse_trunks(const std::string& text) {
  std::vector<TrunkRow> trunks;
  std::string own;  // the switch whose ports are listed
  for (const std::string& line : base::split(text, '\n')) {
    std::string_view rest = base::trim(line);
    if (rest.empty() || rest.starts_with('#')) continue;
    if (!rest.starts_with('[')) {
      const std::string_view name = take(rest, '"', '"');
      own = name.starts_with("S-") ? plain_guid(name.substr(2)) : "";
      continue;
    }
    const auto port = options::number_in(take(rest, '[', ']'));
    const std::string_view peer = take(rest, '"', '"');
    const auto peer_port = options::number_in(take(rest, '[', ']'));
    const std::string_view description = take(rest, '"', '"');
    if (!own.empty() && peer.starts_with("S-") && port && peer_port &&
        std::abs(*port) + std::abs(*peer_port) < 1e6)
      trunks.push_back({.switch_guid = own,
                        .port = static_cast<std::int64_t>(*port),
                        .peer = switch_name(description.empty() ? peer : description),
                        .peer_port = static_cast<std::int64_t>(*peer_port),
                        .link = link_in(rest)});
  }
  return trunks;
}

std::string plain_guid(std::string_view guid) {
  std::string digits = base::lower_case(guid);
  std::erase(digits, ':');
  return digits.erase(0, digits.find_first_not_of("0x"));
}

std::vector<CableRow> parse_ibnetdiscover(const std::string& text, const std::string& path) {
  std::vector<CableRow> cables;
  std::optional<CableRow> adapter;  // while its ports are listed
  int number = 0;
  for (const std::string& line : base::split(text, '\n')) {
    ++number;
    std::string_view rest = base::trim(line);
    if (rest.empty() || rest.starts_with('#')) continue;
    if (!rest.starts_with('[')) {
      adapter = adapter_in(rest);
    } else if (adapter) {
      const std::string_view port = take(rest, '[', ']');
      const std::string_view guid = take(rest, '(', ')');
      const std::string_view peer = take(rest, '"', '"');
      const auto peer_port = options::number_in(take(rest, '[', ']'));
      const std::string_view description = take(rest, '"', '"');
      if (guid.empty() || peer.size() < 3 || !peer_port)
        throw base::UsageError(
            fmt::format("{}, line {}: this is not a port as ibnetdiscover writes it", path, number));
      if (!peer.starts_with("S-")) continue;
      cables.push_back({.host = adapter->host,
                        .nic = adapter->nic.empty() ? "" : fmt::format("{}:{}", adapter->nic, port),
                        .guid = plain_guid(guid),
                        .leaf = switch_name(description.empty() ? peer : description),
                        .leaf_guid = plain_guid(peer.substr(2)),
                        .leaf_port = static_cast<std::int64_t>(*peer_port),
                        .link = link_in(rest)});
    }
  }
  if (cables.empty())
    throw base::UsageError(fmt::format(
        "{} shows no host on a switch; give --cabling the output of ibnetdiscover, with no options", path));
  return cables;
}

}  // namespace stallmap::site
