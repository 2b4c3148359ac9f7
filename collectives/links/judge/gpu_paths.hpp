#pragma once

#include "collectives/links/judge/faults.hpp"
#include "record/diagnosis.hpp"

// Why a rail that is fast from host memory is slow from a GPU's.
namespace stallmap::links {

/// Rails on which GPUDirect RDMA, or NCCL, has far less than verbs has from host memory. `diagnosis` has NCCL's
/// transports, if they were logged.
void add_slow_gpu_paths(const std::vector<RailRate>& rails, record::Diagnosis& diagnosis);

/// The likeliest reason why NCCL is slower than verbs, as a sentence.
std::string why_nccl_is_slow(const std::vector<RailRate>& rails, const record::Diagnosis& diagnosis);

}  // namespace stallmap::links
