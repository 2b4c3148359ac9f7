#include <cmath>

#include "gpu/cuda/cuda_trial.hpp"

namespace stallmap::gpu {
namespace {

using base::Precision;

unsigned width_of(Precision precision) {
  return precision == Precision::fp64 ? 8 : precision == Precision::bf16 ? 2 : 4;
}

/// An element is about sqrt(size) / 3, so the roundings in a column add up to about size x error / 3. The
/// tolerance is twelve times that.
double tolerance_of(Precision precision, std::size_t size) {
  const auto side = static_cast<double>(size);
  const double long_sum = 4 * std::sqrt(side);
  const double error = precision == Precision::fp64   ? 0x1p-52 * long_sum
                       : precision == Precision::fp32 ? 0x1p-23 * long_sum
                       : precision == Precision::tf32 ? 0x1p-9
                                                      : 0x1p-8;
  return 4 * side * error;
}

/// Checksums show that the product is right, but cannot see a small error in one element. cuBLAS gives the same
/// bits every time, so comparing each sample's product with the first one does.
class GemmTrial final : public CudaTrial {
 public:
  GemmTrial(const cuda::Stream& stream, cuda::Blas& blas, Precision precision, std::size_t size)
      : CudaTrial(stream),
        blas_(&blas),
        precision_(precision),
        size_(size),
        a_(size * size * width_of(precision)),
        b_(a_.size()),
        c_(a_.size()),
        first_(a_.size()),
        row_sums_(size * sizeof(double)) {
    launched(launch::fill_matrix(queue(), a_.data(), size, width_of(precision), 1));
    launched(launch::fill_matrix(queue(), b_.data(), size, width_of(precision), size * size + 1));
    blas.multiply(stream, a_.data(), b_.data(), first_.data(), size, precision);
  }
  [[nodiscard]] double work() const override { return 2 * std::pow(static_cast<double>(size_), 3); }

 private:
  void queue_preparation() override {
    if (computed_) compare_with_first();
    zero(c_);
  }
  void queue_launch() override {
    blas_->multiply(stream(), a_.data(), b_.data(), c_.data(), size_, precision_);
    computed_ = true;
  }
  void queue_check() override {
    compare_with_first();
    launched(launch::check_product(queue(), a_.data(), b_.data(), c_.data(), size_, width_of(precision_),
                                   row_sums_.as<double>(), tolerance_of(precision_, size_), wrong()));
  }
  void compare_with_first() {
    launched(launch::count_differences(queue(), c_.data(), first_.data(), c_.size(), wrong()));
  }

  cuda::Blas* blas_;
  Precision precision_;
  std::size_t size_;
  cuda::DeviceMemory a_;
  cuda::DeviceMemory b_;
  cuda::DeviceMemory c_;
  cuda::DeviceMemory first_;
  cuda::DeviceMemory row_sums_;
  bool computed_ = false;
};

}  // namespace

std::unique_ptr<Trial> gemm_trial(const cuda::Stream& stream, cuda::Blas& blas, Precision precision,
                                  std::size_t size) {
  return std::make_unique<GemmTrial>(stream, blas, precision, size);
}

}  // namespace stallmap::gpu
