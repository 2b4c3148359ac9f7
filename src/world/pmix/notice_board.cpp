#include <fmt/format.h>

#include <atomic>
#include <cstdlib>

#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "world/notice_board.hpp"
#include "world/pmix/client.hpp"

namespace stallmap::world {
namespace {

void check(pmix_status_t status, const char* call) {
  if (status != PMIX_SUCCESS)
    throw base::MeasurementError(fmt::format("{} failed with status {}", call, status));
}

class PmixBoard final : public NoticeBoard {
 public:
  explicit PmixBoard(int ranks) : library_(kPmixLibrary, ""), ranks_(ranks) {
    check(library_.find<decltype(PMIx_Init)>("PMIx_Init")(&own_, nullptr, 0), "PMIx_Init");
  }
  /// It only undoes this object's PMIx_Init. A fence that was given up may still write to its memory.
  ~PmixBoard() override {
    if (fence_->status == kPending) {
      static_cast<void>(fence_.release());
    } else {
      library_.find<decltype(PMIx_Finalize)>("PMIx_Finalize")(nullptr, 0);
    }
  }

  void post(const std::string& value) override {
    key_ = fmt::format("stallmap.{}", posts_++);
    std::string bytes = "+" + value;  // never empty
    pmix_value_t notice{};
    notice.type = PMIX_BYTE_OBJECT;
    notice.data.bo = {bytes.data(), bytes.size()};
    check(library_.find<decltype(PMIx_Put)>("PMIx_Put")(PMIX_GLOBAL, key_.c_str(), &notice), "PMIx_Put");
    check(library_.find<decltype(PMIx_Commit)>("PMIx_Commit")(), "PMIx_Commit");
    fence_->status = kPending;
    const pmix_status_t begun = library_.find<decltype(PMIx_Fence_nb)>("PMIx_Fence_nb")(
        nullptr, 0, &fence_->collect, 1,
        [](pmix_status_t status, void* fence) { static_cast<Fence*>(fence)->status = status; }, fence_.get());
    if (begun != PMIX_SUCCESS) fence_->status = begun == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : begun;
  }

  std::optional<std::vector<std::string>> read() override {
    if (fence_->status == kPending) return std::nullopt;
    check(fence_->status, "PMIx_Fence_nb");
    auto* const get = library_.find<decltype(PMIx_Get)>("PMIx_Get");
    std::vector<std::string> values;
    for (pmix_proc_t other = own_; std::ssize(values) < ranks_;) {
      other.rank = static_cast<pmix_rank_t>(values.size());
      pmix_value_t* value = nullptr;
      check(get(&other, key_.c_str(), nullptr, 0, &value), "PMIx_Get");
      values.emplace_back(value->data.bo.bytes + 1, value->data.bo.size - 1);
      std::free(value->data.bo.bytes);
      std::free(value);
    }
    return values;
  }

 private:
  static constexpr pmix_status_t kPending = 1;
  struct Fence {
    pmix_info_t collect = collect_data();
    std::atomic<pmix_status_t> status = PMIX_SUCCESS;
  };

  base::SharedLibrary library_;
  int ranks_;
  pmix_proc_t own_{};
  std::unique_ptr<Fence> fence_ = std::make_unique<Fence>();
  std::string key_;
  int posts_ = 0;
};

}  // namespace

std::unique_ptr<NoticeBoard> open_notice_board(int ranks) {
  return started_pmix() != nullptr ? std::make_unique<PmixBoard>(ranks) : nullptr;
}

}  // namespace stallmap::world
