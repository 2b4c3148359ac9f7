#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "base/workers.hpp"
#include "stages/image.hpp"

namespace stallmap::stages {

/// Turns a stored sample into its place in a batch. Each thread has its own.
class Stage {
 public:
  virtual ~Stage() = default;
  /// A batch has one shape, so a result that is longer than `tensor` is cropped and a shorter one is padded.
  virtual Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) = 0;
  /// The same for a sample that has `bytes`, and may have `more_images`, such as a depth map or a second view.
  template <class Sample>
  Flaw prepare(const Sample& sample, std::span<std::byte> tensor) {
    for (const auto& image : sample.more_images) {
      if (decodes_every_image()) run(std::as_bytes(std::span(image)), tensor);
    }
    return run(sample.bytes, tensor);
  }
  [[nodiscard]] virtual bool decodes_every_image() const { return false; }
  /// The whole size of the last result, where that depends on the sample's content; else 0.
  [[nodiscard]] virtual base::Bytes result_size() const { return 0; }
  /// The CPU time that other processes have spent for this stage since the last call.
  virtual base::Seconds take_outside_cpu() { return {}; }
  /// Likewise, for how long they have waited for a CPU. Asking costs more than a small sample does.
  virtual base::Seconds take_outside_cpu_wait() { return {}; }
};

/// What a stage reads, and so what synthetic samples must be.
enum class Content { bytes, image, zstd, volume };

struct StageKind {
  std::string name;
  Content content = Content::bytes;
  /// What a sample takes in a batch; 0 if the workload or the samples decide.
  base::Bytes tensor_size = 0;
  /// The same where neither says otherwise; 0 for the size of the stage's results.
  base::Bytes usual_tensor_size = 0;
  std::function<std::unique_ptr<Stage>(std::uint64_t seed)> make{};
  /// Gets ready for that many stages at once, so that make() is quick, and the first run() too if there is a
  /// sample to try. It can take seconds.
  std::function<void(int stages, std::span<const std::byte> sample)> reserve = [](int, auto) {};
  /// What imports and first calls have taken so far. It is no sample's cost, and no part of --time.
  std::function<base::Seconds()> start_time = [] { return base::Seconds(0); };
};

struct StageOptions {
  std::string python = "python3";
  base::Seconds timeout = std::chrono::seconds(60);  ///< for one call into Python
  /// Turns this machine's pace into the one by which cost:TIME sizes its work.
  std::function<double(double)> agree_on_pace = [](double own) { return own; };
  bool pickled = false;  ///< whether the samples for Python are whole ones, from data::Pickler
};

/// Throws a UsageError that lists the stages. It starts no process.
StageKind stage_kind(const std::string& name, const StageOptions& options = {});
/// The same check, at no cost.
Content content_for(const std::string& name);

/// Copies what fits, and zeroes the rest.
void crop_or_pad(std::span<const std::byte> result, std::span<std::byte> tensor);

/// The work of cost:TIME. Each round needs the one before, so no compiler or CPU can shorten the chain.
void fixed_work(std::uint64_t rounds);
/// Its rounds in a second on this CPU. It takes about 10 ms to find.
double cpu_pace();
/// How many times as long work takes at the pace `here` as at the pace `there`. CPUs of one model differ a
/// little from moment to moment, so near ones count as alike.
double slowdown(double there, double here);
/// Works until the calling thread's CPU time is `until`.
void work_until(base::Seconds until);
/// The same stage, after which a thread works on until it has spent `each` for every sample so far, in the
/// stage or elsewhere.
StageKind with_cpu_time(StageKind kind, base::Seconds each);

// The stages that have a file of their own.
std::unique_ptr<Stage> make_fast_image_stage(std::uint64_t seed);
std::unique_ptr<Stage> make_volume_stage(std::uint64_t seed);
std::unique_ptr<Stage> make_zstd_stage();
StageKind cost_stage(base::Seconds time, const StageOptions& options);
StageKind python_stage(const std::string& module, const std::string& function, const StageOptions& options);

}  // namespace stallmap::stages
