#pragma once

#include <functional>

#include "io/data/format.hpp"
#include "io/data/formats/pickler.hpp"

// Formats that are read from start to end, with no index.
namespace stallmap::data {

struct Syntax {
  /// Takes what is in memory from the reader's place on, and how many bytes the file has `left` from there. It
  /// copies nothing and keeps no state, which lets a reader use direct I/O and resume in mid-file; libarchive
  /// allows neither.
  std::function<Parsed(std::string_view bytes, base::Bytes left)> parse;
  /// Writes the whole of a sample that parse() has found. Null where the payload is wanted.
  void (*pickle)(std::string_view extent, std::string_view payload, Pickler& out) = nullptr;

  [[nodiscard]] Syntax as_wanted(const Opening& opening) const {
    return {parse, opening.arrangement.pickled ? pickle : nullptr};
  }
};

/// For a parser that needs `wanted` bytes where the file has `left`.
inline Parsed short_of(base::Bytes wanted, base::Bytes left) {
  return {.kind = wanted > left ? Parsed::Kind::cut_off : Parsed::Kind::needs_more, .size = wanted};
}

/// Its place is an offset in the file.
std::unique_ptr<SampleCursor> open_streamed(FileWindow& file, const Opening& opening, const Syntax& syntax);

/// As in WebDataset, neighbouring members whose names agree up to the first dot are one sample. Its payload is
/// its largest image, or else its largest member.
Parsed parse_tar(std::string_view bytes, base::Bytes left);
/// The payload is the largest value of a tf.train.Example, or else the whole record.
Parsed parse_tfrecord(std::string_view bytes, base::Bytes left);
/// The payload is the next line that is not blank.
Parsed parse_jsonl(std::string_view bytes, base::Bytes left);

Syntax tar_syntax();
Syntax tfrecord_syntax();
Syntax jsonl_syntax();

}  // namespace stallmap::data
