#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stages/prep_probe.hpp"

namespace stallmap::test {

/// Holds the samples under the names "0", "1" and so on, with room for `tensors` tensors.
inline std::shared_ptr<stages::PrepSetup> make_prep_setup(const std::string& stage, int threads,
                                                          std::size_t tensors,
                                                          const std::vector<std::string>& samples) {
  auto setup = std::make_shared<stages::PrepSetup>();
  setup->stage = stages::stage_kind(stage);
  setup->tensor_size = std::max<base::Bytes>(setup->stage.tensor_size, 64);
  setup->threads = threads;
  const auto names = std::make_shared<data::FileList>();
  while (names->size() < samples.size()) names->add(std::to_string(names->size()));
  setup->held.names = names;
  for (std::size_t i = 0; i < samples.size(); ++i)
    setup->held.add(
        {.name = (*names)[i], .bytes = std::as_bytes(std::span(samples[i])), .stored_size = samples[i].size()});
  setup->tensors = std::make_shared<base::AlignedBuffer>(tensors * setup->tensor_size);
  setup->skipped = std::make_shared<record::SkipLog>();
  return setup;
}

}  // namespace stallmap::test
