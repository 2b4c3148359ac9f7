#include <fmt/format.h>

#include <unordered_map>

#include "base/error.hpp"
#include "hang/tree.hpp"

namespace stallmap::hang {
namespace {

/// The machine of Python's pickletools, protocols 2 to 5, without the opcodes that make objects.
class Unpickler {
 public:
  Unpickler(Tree& tree, std::string_view bytes) : tree_(&tree), rest_(bytes) {}

  std::uint32_t run() {
    for (unsigned code = 0; (code = byte()) != '.';) {
      if (!scalar(code) && !container(code) && !bookkeeping(code)) refuse(code);
      if (stack_.size() + memo_.size() + marks_.size() > Tree::kMostNodes)
        throw base::UsageError(fmt::format("it has more values than the limit of {}", Tree::kMostNodes));
    }
    return from(stack_.size() - 1).front();
  }

 private:
  [[noreturn]] static void refuse(unsigned code) {
    constexpr std::string_view kOfObjects = "c\x93Rbio\x81\x92PQ\x82\x83\x84";
    throw base::UsageError(
        kOfObjects.find(static_cast<char>(code)) != std::string_view::npos
            ? "it is a pickle of objects, which would run code; PyTorch's dumps hold plain data"
            : "its pickle is damaged");
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) throw base::UsageError("it is cut off");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint64_t little_endian(std::uint64_t count) {
    std::uint64_t value = 0;
    const std::string_view bytes = take(count).substr(0, sizeof value);
    for (std::size_t at = 0; at < bytes.size(); ++at)
      value |= std::uint64_t{static_cast<unsigned char>(bytes[at])} << (8 * at);
    return value;
  }

  unsigned byte() { return static_cast<unsigned>(little_endian(1)); }

  std::int64_t with_sign(unsigned count) {
    const unsigned unused = count > 0 && count < 8 ? 64 - 8 * count : 0;
    return static_cast<std::int64_t>(little_endian(count) << unused) >> unused;
  }

  bool push(Tree::Node node) {
    stack_.push_back(tree_->add(std::move(node)));
    return true;
  }
  bool number(std::int64_t value) { return push({.kind = Tree::Kind::number, .number = value}); }
  bool text(unsigned length_bytes) {
    return push({.kind = Tree::Kind::text, .text = std::string(take(little_endian(length_bytes)))});
  }

  /// Takes the stack's top off, from that place on.
  std::vector<std::uint32_t> from(std::size_t place) {
    if (place > stack_.size()) refuse(0);
    std::vector<std::uint32_t> items(stack_.begin() + static_cast<std::ptrdiff_t>(place), stack_.end());
    stack_.resize(place);
    return items;
  }

  std::vector<std::uint32_t> from_mark() {
    if (marks_.empty()) refuse(0);
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return from(mark);
  }

  [[nodiscard]] std::uint32_t top() const {
    if (stack_.empty()) refuse(0);
    return stack_.back();
  }

  bool extend(const std::vector<std::uint32_t>& items) {
    std::vector<std::uint32_t>& own = tree_->at(top()).items;
    own.insert(own.end(), items.begin(), items.end());
    return true;
  }

  bool scalar(unsigned code) {
    switch (code) {
      case 'N':
        return push({});
      case 0x88:  // NEWTRUE
      case 0x89:
        return number(code == 0x88 ? 1 : 0);
      case 'K':
        return number(byte());
      case 'M':
        return number(static_cast<std::int64_t>(little_endian(2)));
      case 'J':
        return number(with_sign(4));
      case 0x8a:
        return number(with_sign(byte()));  // LONG1
      case 'G':                            // BINFLOAT, of which none is used
        take(8);
        return push({});
      case 'C':
      case 'U':
      case 0x8c:
        return text(1);
      case 'B':
      case 'T':
      case 'X':
        return text(4);
      default:
        return false;
    }
  }

  bool container(unsigned code) {
    switch (code) {
      case '}':
        return push({.kind = Tree::Kind::map});
      case ']':
      case ')':
        return push({.kind = Tree::Kind::list});
      case 't':
        return push({.kind = Tree::Kind::list, .items = from_mark()});
      case 0x85:  // TUPLE1 to TUPLE3
      case 0x86:
      case 0x87:
        return push({.kind = Tree::Kind::list, .items = from(stack_.size() - (code - 0x84))});
      case 'a':
        return extend(from(stack_.size() - 1));
      case 's':
        return extend(from(stack_.size() - 2));
      case 'e':
      case 'u':
        return extend(from_mark());
      default:
        return false;
    }
  }

  bool bookkeeping(unsigned code) {
    if (code == 0x80 || code == 0x95) {  // PROTO, FRAME
      take(code == 0x80 ? 1 : 8);
    } else if (code == '(') {
      marks_.push_back(stack_.size());
    } else if (code == 'q' || code == 'r' || code == 0x94) {  // BINPUT, LONG_BINPUT, MEMOIZE
      const std::uint64_t key = code == 0x94 ? memo_.size() : little_endian(code == 'q' ? 1 : 4);
      memo_[key] = top();
    } else if (code == 'h' || code == 'j') {
      const auto found = memo_.find(little_endian(code == 'h' ? 1 : 4));
      if (found == memo_.end()) refuse(0);
      stack_.push_back(found->second);
    } else {
      return false;
    }
    return true;
  }

  Tree* tree_;
  std::string_view rest_;
  std::vector<std::uint32_t> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, std::uint32_t> memo_;
};

}  // namespace

Tree Tree::from_pickle(std::string_view bytes) {
  Tree tree;
  tree.root_ = Unpickler(tree, bytes).run();
  return tree;
}

}  // namespace stallmap::hang
