#include "collectives/transport/mpi_elements.hpp"

namespace stallmap::transport {
namespace {

template <class Stored, Reduce kReduce>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
void combine(void* from, void* into, int* count, void* /*type*/) {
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
world::MpiCombine* own_function(Element element, Reduce reduce) {
  return with_element(element, [&]<class Stored>(Stored, auto /*wide*/) -> world::MpiCombine* {
    if constexpr (std::is_class_v<Stored>) {
      constexpr std::array kFunctions{combine<Stored, Reduce::sum>, combine<Stored, Reduce::prod>,
                                      combine<Stored, Reduce::max>, combine<Stored, Reduce::min>};
      return kFunctions.at(static_cast<std::size_t>(reduce));
    }
    return nullptr;
  });
}

}  // namespace

void use_element(world::MpiGroup& group, Element element, Reduce reduce) {
  using Type = world::MpiType;
  using Reduction = world::MpiReduction;
  constexpr std::array<Type, kElementNames.size()> kTypes{
      Type::int8,   Type::uint8,   Type::int32,   Type::uint32, Type::int64, Type::uint64,
      Type::uint16, Type::float32, Type::float64, Type::uint16, Type::uint8, Type::uint8};
  constexpr std::array kReductions{Reduction::sum, Reduction::prod, Reduction::max, Reduction::min};
  if (reduce == Reduce::avg || reduce == Reduce::mulsum) reduce = Reduce::sum;
  group.use(kTypes.at(static_cast<std::size_t>(element)), kReductions.at(static_cast<std::size_t>(reduce)),
            own_function(element, reduce));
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
