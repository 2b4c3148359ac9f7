#include "io/data/s3/replies.hpp"

#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>

#include <charconv>
#include <sstream>

namespace stallmap::data {
namespace {

using Tree = boost::property_tree::ptree;

Tree tree_of(const std::string& xml) {
  Tree tree;
  try {
    std::istringstream in(xml);
    if (!xml.empty()) read_xml(in, tree);
  } catch (const boost::property_tree::xml_parser_error&) {
    return {};
  }
  return tree;
}

std::string unescaped(const std::string& text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char code = text[at] == '+' ? ' ' : static_cast<unsigned char>(text[at]);
    if (text[at] == '%' && at + 2 < text.size()) {
      std::from_chars(&text[at + 1], &text[at + 3], code, 16);
      at += 2;
    }
    plain += static_cast<char>(code);
  }
  return plain;
}

}  // namespace

std::string text_at(const std::string& xml, const char* path) {
  return tree_of(xml).get(path, "");
}

std::optional<ObjectPage> parse_page(const std::string& xml) {
  const Tree tree = tree_of(xml);
  const auto result = tree.get_child_optional("ListBucketResult");
  if (!result) return std::nullopt;
  const bool encoded = result->get("EncodingType", "") == "url";
  const auto name = [&](const Tree& entry, const char* field) {
    return encoded ? unescaped(entry.get(field, "")) : entry.get(field, "");
  };
  ObjectPage page{.next =
                      result->get("IsTruncated", "") == "true" ? result->get("NextContinuationToken", "") : ""};
  for (const auto& [tag, entry] : *result) {
    if (tag == "Contents")
      page.objects.emplace_back(name(entry, "Key"), std::strtoull(entry.get("Size", "").c_str(), nullptr, 10));
    if (tag == "CommonPrefixes") page.folders.push_back(name(entry, "Prefix"));
  }
  return page;
}

}  // namespace stallmap::data
