#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "base/files.hpp"
#include "io/data/source.hpp"

namespace stallmap::data {

/// How the readers of a folder avoid the page cache. Any thread may use it.
struct ColdMethod {
  explicit ColdMethod(ReadMethod method)
      : wished(method), direct(method == ReadMethod::automatic || method == ReadMethod::direct) {}

  ReadMethod wished;
  std::atomic<bool> direct;  ///< until a file system has refused it
};

/// A file of the POSIX source: open read-only, and read past the page cache.
class ColdFile final : public SourceFile {
 public:
  /// `depth` is how many transfers the engine keeps in flight.
  ColdFile(std::string path, ColdMethod& method, Engine& engine, unsigned depth, ReadCost& cost);

  [[nodiscard]] base::Bytes size() const override { return size_; }
  base::Bytes read(base::Bytes offset, base::Bytes count, std::byte* into,
                   const base::Workers::StopFlag& stop) override;

 private:
  void open();
  /// Opens the file anew if `error` is a refusal of direct I/O, and throws otherwise.
  void fall_back(int error);

  std::string path_;
  ColdMethod* method_;
  Engine* engine_;
  unsigned depth_;
  ReadCost* cost_;
  bool direct_;
  std::optional<base::FileDescriptor> file_;
  base::Bytes size_ = 0;
  base::Bytes block_ = 0;  ///< the file system's, which Python takes for its buffer
  double density_ = 1;     ///< the share that is not holes
};

}  // namespace stallmap::data
