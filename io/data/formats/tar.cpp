#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "io/data/formats/streamed.hpp"

namespace stallmap::data {
namespace {

constexpr base::Bytes kBlock = 512;
constexpr std::size_t kSizeAt = 124;
constexpr std::size_t kSumAt = 148;
constexpr std::size_t kTypeAt = 156;
constexpr std::size_t kMagicAt = 257;
constexpr std::size_t kPrefixAt = 345;

std::string_view until_nul(std::string_view field) {
  return field.substr(0, field.find('\0'));
}

std::optional<base::Bytes> number(std::string_view text, int base) {
  text = base::trim(until_nul(text));
  base::Bytes value = 0;
  if (text.empty()) return value;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

base::Bytes checksum(std::string_view header) {
  base::Bytes sum = 8 * base::Bytes{' '};
  for (const char byte : header.substr(0, kSumAt)) sum += static_cast<unsigned char>(byte);
  for (const char byte : header.substr(kTypeAt, kBlock - kTypeAt)) sum += static_cast<unsigned char>(byte);
  return sum;
}

/// The path in a pax header, whose records read "LENGTH KEY=VALUE\n"; empty if it has none.
std::string_view pax_path(std::string_view records) {
  while (true) {
    const std::size_t space = records.find(' ');
    const base::Bytes length = number(records.substr(0, space), 10).value_or(0);
    if (space == std::string_view::npos || length < space + 2 || length > records.size()) return {};
    const std::string_view entry = records.substr(space + 1, length - space - 2);
    if (entry.starts_with("path=")) return entry.substr(5);
    records.remove_prefix(length);
  }
}

/// A member, with the extension headers before it.
struct Member {
  Parsed::Kind kind = Parsed::Kind::sample;
  base::Bytes start = 0;  ///< of its content; or the bytes needed
  base::Bytes size = 0;
  std::string name{};  ///< empty unless it is a regular, visible file
};

Member member_at(std::string_view bytes, base::Bytes at, base::Bytes left) {
  const auto lacks = [&](base::Bytes wanted) { return Member{short_of(wanted, left).kind, wanted}; };
  for (std::string_view long_name;;) {
    if (at == left) return {Parsed::Kind::end};
    if (at + kBlock > bytes.size()) return lacks(at + kBlock);
    const std::string_view header = bytes.substr(at, kBlock);
    if (header.find_first_not_of('\0') == std::string_view::npos) return {Parsed::Kind::end};
    const auto size = number(header.substr(kSizeAt, 12), 8);
    if (!size || number(header.substr(kSumAt, 8), 8) != checksum(header)) return {Parsed::Kind::damaged};
    at += kBlock;
    const char type = header[kTypeAt];
    if (type != 'L' && type != 'x') {
      const std::string_view prefix = header.substr(kMagicAt, 6) == std::string_view("ustar\0", 6)
                                          ? until_nul(header.substr(kPrefixAt, 155))
                                          : "";
      std::string name = !long_name.empty()
                             ? "/" + std::string(long_name)
                             : std::string(prefix) + "/" + std::string(until_nul(header.substr(0, 100)));
      const bool regular = type == '0' || type == '\0' || type == '7';
      if (!regular || name.back() == '/' || name[name.rfind('/') + 1] == '.') name.clear();
      return {Parsed::Kind::sample, at, *size, std::move(name)};
    }
    const base::Bytes end = at + base::round_up(*size, kBlock);
    if (end > bytes.size()) return lacks(end);
    long_name = type == 'L' ? until_nul(bytes.substr(at, *size)) : pax_path(bytes.substr(at, *size));
    at = end;
  }
}

std::string key_of(const std::string& name) {
  return name.substr(0, name.find('.', name.rfind('/')));
}

bool looks_like_tar(std::string_view start) {
  return start.size() >= kBlock && number(start.substr(kSumAt, 8), 8) == checksum(start);
}

std::string tar_member(std::string_view name, std::string_view content) {
  std::string member(kBlock + base::round_up(content.size(), kBlock), '\0');
  const auto put = [&](std::size_t at, std::string_view text) { text.copy(&member[at], text.size()); };
  put(0, name.substr(0, 99));
  put(100, "0000644");
  for (const std::size_t id_at : {108U, 116U}) put(id_at, "0000000");
  put(kSizeAt, fmt::format("{:011o}", content.size()));
  put(136, "00000000000");
  put(kTypeAt, "0");
  put(kMagicAt, "ustar");
  put(kMagicAt + 6, "00");
  put(kSumAt, fmt::format("{:06o}", checksum(member)));
  put(kSumAt + 7, " ");
  put(kBlock, content);
  return member;
}

void pickle_tar(std::string_view extent, std::string_view payload, Pickler& out) {
  out.begin_call("__main__", "tar_sample");
  out.bytes(payload);
  out.begin_list();
  for (base::Bytes at = 0; at < extent.size();) {
    const Member member = member_at(extent, at, extent.size());
    at = member.start + base::round_up(member.size, kBlock);
    if (member.name.empty()) continue;
    out.bytes(member.name);
    // The payload is not sent twice.
    extent.data() + member.start == payload.data() ? out.none()
                                                   : out.bytes(extent.substr(member.start, member.size));
  }
  out.end_list();
  out.end_call();
}

class TarWriter final : public SampleWriter {
 public:
  std::string add(std::string_view name, std::string sample) override { return tar_member(name, sample); }
  std::string finish() override {
    std::string blocks(2 * kBlock, '\0');
    return blocks;
  }
};

}  // namespace

Parsed parse_tar(std::string_view bytes, base::Bytes left) {
  Parsed found{Parsed::Kind::sample};
  std::string key;
  while (true) {
    const Member member = member_at(bytes, found.size, left);
    if (member.kind == Parsed::Kind::needs_more) return {member.kind, member.start};
    if (member.kind != Parsed::Kind::sample) return key.empty() ? Parsed{member.kind} : found;
    if (!key.empty() && !member.name.empty() && key_of(member.name) != key) return found;
    const base::Bytes end = member.start + base::round_up(member.size, kBlock);
    if (end > bytes.size()) return short_of(end, left);
    found.size = end;
    if (member.name.empty()) continue;
    key = key_of(member.name);
    found.payload.offer(bytes.substr(member.start, member.size));
  }
}

Syntax tar_syntax() {
  return {parse_tar, pickle_tar};
}

const Format& tar_format() {
  static constexpr Format kFormat{
      .name = "tar",
      .framing = 768,
      .recognises = [](const Glance& file) { return looks_like_tar(file.start); },
      .open = [](FileWindow& file,
                 const Opening& opening) { return open_streamed(file, opening, tar_syntax()); },
      .writer = [](std::uint64_t) -> std::unique_ptr<SampleWriter> { return std::make_unique<TarWriter>(); }};
  return kFormat;
}

}  // namespace stallmap::data
