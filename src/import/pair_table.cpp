#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "import/readers.hpp"
#include "options/text_file.hpp"

namespace stallmap::import {
namespace {

std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char next : line) {
    if (next == '"') {
      quoted = !quoted;
    } else if (next == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += next;
    }
  }
  for (std::string& cell : cells) cell = std::string(base::trim(cell));
  return cells;
}

/// Bytes a second for one of the heading's unit; 0 if it has none. Case tells a byte from a bit where it can.
double unit_of(const std::string& heading) {
  constexpr std::array<std::pair<const char*, double>, 11> kUnits{{{"gbytes_per_s", 1e9},
                                                                   {"mbytes_per_s", 1e6},
                                                                   {"bytes_per_s", 1},
                                                                   {"gbit/s", 1e9 / 8},
                                                                   {"gbps", 1e9 / 8},
                                                                   {"mbit/s", 1e6 / 8},
                                                                   {"mbps", 1e6 / 8},
                                                                   {"gib/s", 0x1p30},
                                                                   {"mib/s", 0x1p20},
                                                                   {"gb/s", 1e9},
                                                                   {"mb/s", 1e6}}};
  const std::string lower = base::lower_case(heading);
  for (const auto& [name, factor] : kUnits) {
    const std::size_t at = lower.find(name);
    if (at == std::string::npos) continue;
    const std::string written = heading.substr(at, 4);
    return written == "Gb/s" || written == "Mb/s"   ? factor / 8
           : written == "GBps" || written == "MBps" ? factor * 8
                                                    : factor;
  }
  return 0;
}

struct Columns {
  char separator = 0;
  std::size_t source = 0;
  std::size_t target = 0;
  std::size_t rate = 0;
  std::size_t count = 0;
  double unit = 0;
};

std::optional<Columns> columns_of(std::string_view line, const std::string& where) {
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<std::string> cells = cells_of(line, separator);
    const auto place = [&](const char* name) {
      return static_cast<std::size_t>(std::ranges::find(cells, std::string(name), base::lower_case) -
                                      cells.begin());
    };
    Columns columns{separator, place("source"), place("target"), 0, cells.size()};
    if (columns.source == cells.size() || columns.target == cells.size()) continue;
    if (std::ranges::count_if(cells, [](const std::string& cell) { return unit_of(cell) > 0; }) != 1)
      throw base::UsageError(where +
                             ": one heading must give the rate's unit: bytes_per_s, MB/s, GB/s or Gbit/s");
    while ((columns.unit = unit_of(cells[columns.rate])) == 0) ++columns.rate;
    return columns;
  }
  return std::nullopt;
}

/// The decimal mark, if the number shows it. "1,234" and "1.234" do not.
char decimal_mark(const std::string& number) {
  const std::size_t last = number.find_last_of(".,");
  if (last == std::string::npos) return 0;
  const std::size_t first = number.find_first_of(".,");
  if (first != last) return number[first] != number[last] ? number[last] : number[last] == '.' ? ',' : '.';
  const bool could_group = number.size() - last == 4 && last >= 1 && last <= 3 && number[0] != '0' &&
                           number.find_first_of("eE") == std::string::npos;
  return could_group ? '\0' : number[last];
}

struct Row {
  int line;
  std::string rate;
};

void convert(const std::vector<Row>& rows, const Columns& columns, const std::string& path,
             std::vector<PairRate>& pairs) {
  const auto refuse = [&](const Row& row, const char* why) {
    throw base::UsageError(fmt::format("{}, line {}: the rate '{}' {}", path, row.line, row.rate, why));
  };
  char mark = 0;
  for (const Row& row : rows) {
    const char own = decimal_mark(row.rate);
    if (own != 0 && mark != 0 && own != mark) refuse(row, "has another decimal mark than those before it");
    mark = own != 0 ? own : mark;
  }
  for (std::size_t index = 0; index < rows.size(); ++index) {
    std::string digits = rows[index].rate;
    const bool usual = columns.separator == ',' && digits.find(',') == std::string::npos;
    if (mark == 0 && !usual && digits.find_first_of(".,") != std::string::npos)
      refuse(rows[index],
             "could have decimals or thousands; save the table without thousands separators, and with another "
             "count of decimals than three");
    std::erase_if(digits,
                  [&](char next) { return next == (mark == ',' ? '.' : ',') || next == ' ' || next == '\''; });
    std::replace(digits.begin(), digits.end(), ',', '.');
    const double rate = options::number_in(digits).value_or(-1);
    if (rate < 0) refuse(rows[index], "is not a number of 0 or more");
    pairs[index].bytes_per_s = rate * columns.unit;
  }
}

}  // namespace

std::vector<PairRate> parse_pair_table(const std::string& text, const std::string& path) {
  std::optional<Columns> columns;
  std::vector<PairRate> pairs;
  std::vector<Row> rows;
  int number = 0;
  for (const std::string& line : base::split(text, '\n')) {
    ++number;
    const auto where = [&] { return fmt::format("{}, line {}", path, number); };
    if (!columns) {
      columns = columns_of(line, where());
      continue;
    }
    std::vector<std::string> cells = cells_of(line, columns->separator);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.empty() || cells[0].starts_with('#')) continue;
    if (cells.size() > columns->count)
      throw base::UsageError(where() +
                             ": it has more cells than the headings; is a decimal comma not in quotes?");
    cells.resize(columns->count);
    if (cells[columns->source].empty() || cells[columns->target].empty())
      throw base::UsageError(where() + ": it lacks a source or a target");
    if (cells[columns->source] == cells[columns->target] ||
        base::lower_case(cells[columns->source]) == "source")
      continue;
    pairs.push_back({cells[columns->source], cells[columns->target]});
    rows.push_back({number, cells[columns->rate]});
  }
  if (!columns) throw base::UsageError(path + " has no headings like source,target,MB/s");
  if (pairs.empty()) throw base::UsageError(path + " has no pairs below its headings");
  convert(rows, *columns, path, pairs);
  return pairs;
}

}  // namespace stallmap::import
