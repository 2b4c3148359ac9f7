#include "collectives/transport/mpi_elements.hpp"

#include "world/mpi_check.hpp"

namespace stallmap::transport {
namespace {

template <class Stored, Reduce kReduce>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
void combine(void* from, void* into, int* count, MPI_Datatype* /*type*/) {
  auto* result = static_cast<Stored*>(into);
  std::transform(result, result + *count, static_cast<const Stored*>(from), result,
                 [](Stored one, Stored other) {
                   const auto a = static_cast<float>(one);
                   const auto b = static_cast<float>(other);
                   return Stored(kReduce == Reduce::sum    ? a + b
                                 : kReduce == Reduce::prod ? a * b
                                 : kReduce == Reduce::max  ? std::max(a, b)
                                                           : std::min(a, b));
                 });
}

/// Null for a type that MPI knows.
MPI_User_function* own_function(Element element, Reduce reduce) {
  return with_element(element, [&]<class Stored>(Stored, auto /*wide*/) -> MPI_User_function* {
    if constexpr (std::is_class_v<Stored>) {
      constexpr std::array kFunctions{combine<Stored, Reduce::sum>, combine<Stored, Reduce::prod>,
                                      combine<Stored, Reduce::max>, combine<Stored, Reduce::min>};
      return kFunctions.at(static_cast<std::size_t>(reduce));
    }
    return nullptr;
  });
}

}  // namespace

MpiElements::MpiElements() {
  world::check_mpi(MPI_Type_contiguous(16, MPI_BYTE, &block_), "MPI_Type_contiguous");
  world::check_mpi(MPI_Type_commit(&block_), "MPI_Type_commit");
}

MpiElements::~MpiElements() {
  MPI_Type_free(&block_);
  for (auto& entry : own_) MPI_Op_free(&entry.second);
}

MPI_Datatype MpiElements::type(Element element) {
  const std::array<MPI_Datatype, kElementNames.size()> types{
      MPI_INT8_T,   MPI_UINT8_T, MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T,
      MPI_UINT16_T, MPI_FLOAT,   MPI_DOUBLE,  MPI_UINT16_T, MPI_UINT8_T, MPI_UINT8_T};
  return types.at(static_cast<std::size_t>(element));
}

MPI_Op MpiElements::operation(Element element, Reduce reduce) {
  if (reduce == Reduce::avg || reduce == Reduce::mulsum) reduce = Reduce::sum;
  MPI_User_function* function = own_function(element, reduce);
  if (function == nullptr)
    return std::array<MPI_Op, 4>{MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN}.at(static_cast<std::size_t>(reduce));
  const auto [entry, added] = own_.try_emplace({element, reduce}, MPI_OP_NULL);
  if (added) world::check_mpi(MPI_Op_create(function, 1, &entry->second), "MPI_Op_create");
  return entry->second;
}

void scale(Element element, const std::byte* from, std::byte* into, std::size_t count, int multiplier,
           int divisor) {
  with_element(element, [&]<class Stored, class Wide>(Stored, Wide) {
    const auto* first = reinterpret_cast<const Stored*>(from);
    std::transform(first, first + count, reinterpret_cast<Stored*>(into), [&](Stored value) {
      if (divisor > 1) return static_cast<Stored>(static_cast<Wide>(value) / static_cast<Wide>(divisor));
      // Repeated in place, integers overflow, which is defined only for unsigned ones.
      using Safe = std::conditional_t<std::is_integral_v<Wide>, std::uint64_t, Wide>;
      return static_cast<Stored>(static_cast<Safe>(value) * static_cast<Safe>(multiplier));
    });
  });
}

}  // namespace stallmap::transport
