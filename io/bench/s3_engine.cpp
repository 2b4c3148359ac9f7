#include <fmt/format.h>

#include "io/bench/engine.hpp"

namespace stallmap::bench {
namespace {

class S3Engine final : public Engine {
 public:
  explicit S3Engine(Task task)
      : task_(std::move(task)),
        path_(task_.path),
        buffers_(task_, static_cast<std::size_t>(task_.request.threads)) {
    for (int lane = 0; lane < task_.request.threads; ++lane)
      lanes_.push_back(std::make_unique<data::Bucket>(path_.bucket));
  }

  void open() override {
    if (task_.writes) task_.object->begin();
  }

  void run(int lane, Cursor& cursor, Tally& tally) override {
    const auto place = static_cast<std::size_t>(lane);
    const base::Bytes size = task_.request.transfer;
    data::Bucket& bucket = *lanes_[place];
    const auto move = [&](base::Bytes offset, base::Bytes done) {
      if (task_.writes) {
        task_.object->send(
            bucket, offset / size,
            std::array{std::string_view(reinterpret_cast<const char*>(buffers_.at(place)), size)});
        return static_cast<ssize_t>(size);
      }
      const auto [read, problem] =
          bucket.read(path_.key, offset, {buffers_.at(place) + done, size - done}, size, {});
      if (!problem.empty())
        throw base::MeasurementError(fmt::format("cannot read {}: {}", task_.path, problem));
      return static_cast<ssize_t>(read.in_order);
    };
    run_one_by_one(task_, cursor, tally, move, [&](base::Bytes offset) { buffers_.check(place, offset); });
  }

  void close() override {
    if (task_.writes) task_.object->finish();
  }
  [[nodiscard]] std::string path_taken() const override { return "s3"; }
  data::RequestCounts take_requests() override {
    data::RequestCounts all;
    for (const auto& lane : lanes_) all.add(lane->take_counts());
    return all;
  }

 private:
  Task task_;
  data::ObjectPath path_;
  TransferBuffers buffers_;
  std::vector<std::unique_ptr<data::Bucket>> lanes_;
};

}  // namespace

std::unique_ptr<Engine> make_s3_engine(const Task& task) {
  return std::make_unique<S3Engine>(task);
}

}  // namespace stallmap::bench
