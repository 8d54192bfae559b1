// Screening centres on threads. Each lane of a vector has a point, so a podium needs no work across
// lanes. The products are exact sums of 16-bit integers, which take half the time of floats.
#include <array>
#include <cstring>

#include "core/base/prefetch.h"
#include "core/clusters/screening.h"
#include "cpu/dispatch.h"
#include "cpu/families.h"
#include "cpu/match/targets.h"

// Highway includes this file again for each instruction set, and all share these definitions.
#ifndef HWY_TARGET_INCLUDE
namespace pgp::cpu::clusters {

// A panel or a group has its members' first two columns, then their next two, and so on.
inline constexpr size_t kPanelPoints = 32;
inline constexpr size_t kGroupCentres = 12;

struct alignas(MemoryBlock::kAlignment) PanelState {
  std::array<float, kPanelPoints> lengths;
  std::array<std::array<float, kPanelPoints>, 3> scores;
  std::array<std::array<int32_t, kPanelPoints>, 2> centres;
};

// Some centres, from the start of a group on.
struct CentreRun {
  const int32_t* groups;
  std::span<const CentreTerms> terms;
  size_t first;
  size_t pairs;  // of columns
  float slack;
};

}  // namespace pgp::cpu::clusters
#endif

// AVX3_DL has the instruction that multiplies and adds in one step.
#define HWY_WANT_AVX3_DL
#define HWY_TARGET_INCLUDE "cpu/clusters/cpu_clusters.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::clusters::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Integers = hn::CappedTag<int32_t, kPanelPoints / 2>;
using Floats = hn::RebindToFloat<Integers>;
using Sums = hn::Vec<Integers>;
constexpr size_t kLanes = hn::MaxLanes(Integers());
// As many as leave the sums of two vectors of points in registers.
constexpr size_t kCentresAtOnce = kLanes == 16 ? 12 : 6;

// Each lane of `left` and `right` has two 16-bit values.
HWY_INLINE Sums add_products(Sums sums, Sums left, Sums right) {
#if HWY_TARGET == HWY_AVX3_DL
  // GCC moves the sums between registers around the intrinsic, which halves the speed.
  asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
  return sums;
#elif HWY_TARGET == HWY_SCALAR
  const auto low = [](Sums pair) { return static_cast<int16_t>(pair.raw); };
  return Sums(sums.raw + low(left) * low(right) + (left.raw >> 16) * (right.raw >> 16));
#else
  const hn::Repartition<int16_t, Integers> halves;
  Sums rest = hn::Zero(Integers());
  const Sums first = hn::ReorderWidenMulAccumulate(Integers(), hn::BitCast(halves, left),
                                                   hn::BitCast(halves, right), rest, rest);
  return sums + hn::RearrangeToOddPlusEven(first, rest);
#endif
}

// Podium::offer() for the points from `point` on, and the centres from `centre` on.
HWY_INLINE void offer_products(const CentreRun& run, size_t centre, const int32_t* products,
                               size_t point, PanelState& state) {
  const Floats tag;
  const auto lengths = hn::Load(tag, &state.lengths[point]);
  auto first = hn::Load(tag, &state.scores[0][point]);
  auto second = hn::Load(tag, &state.scores[1][point]);
  auto third = hn::Load(tag, &state.scores[2][point]);
  Sums first_centre = hn::Load(Integers(), &state.centres[0][point]);
  Sums second_centre = hn::Load(Integers(), &state.centres[1][point]);
  const size_t end = std::min(centre + kCentresAtOnce, run.terms.size());
  for (; centre < end; ++centre, products += 2 * kLanes) {
    const auto product = hn::ConvertTo(tag, hn::Load(Integers(), products));
    const auto score =
        hn::MulAdd((product + hn::Set(tag, run.slack)) * lengths,
                   hn::Set(tag, run.terms[centre].gain), hn::Set(tag, run.terms[centre].bias));
    const auto beats_first = hn::RebindMask(Integers(), score < first);
    const auto beats_second = hn::RebindMask(Integers(), score < second);
    const Sums number = hn::Set(Integers(), static_cast<int32_t>(run.first + centre));
    second_centre = hn::IfThenElse(beats_first, first_centre,
                                   hn::IfThenElse(beats_second, number, second_centre));
    first_centre = hn::IfThenElse(beats_first, number, first_centre);
    third = hn::Min(third, hn::Max(second, score));
    second = hn::Min(second, hn::Max(first, score));
    first = hn::Min(first, score);
  }
  hn::Store(first, tag, &state.scores[0][point]);
  hn::Store(second, tag, &state.scores[1][point]);
  hn::Store(third, tag, &state.scores[2][point]);
  hn::Store(first_centre, Integers(), &state.centres[0][point]);
  hn::Store(second_centre, Integers(), &state.centres[1][point]);
}

// For each of kCentresAtOnce centres, writes the products with two vectors of points.
HWY_INLINE void multiply(const int32_t* points, const int32_t* centres, size_t pairs,
                         int32_t* products) {
  const Integers tag;
  std::array<Sums, 2 * kCentresAtOnce> sums;
#pragma GCC unroll 24
  for (Sums& sum : sums) sum = hn::Zero(tag);
  for (; pairs > 0; --pairs, points += kPanelPoints, centres += kGroupCentres) {
    const Sums low = hn::Load(tag, points);
    const Sums high = hn::Load(tag, points + kLanes);
#pragma GCC unroll 12
    for (size_t i = 0; i < kCentresAtOnce; ++i) {
      const Sums centre = hn::Set(tag, centres[i]);
      sums[2 * i] = add_products(sums[2 * i], low, centre);
      sums[2 * i + 1] = add_products(sums[2 * i + 1], high, centre);
    }
  }
#pragma GCC unroll 24
  for (size_t i = 0; i < sums.size(); ++i) hn::Store(sums[i], tag, products + i * kLanes);
}

HWY_FLATTEN void screen_panel(const CentreRun& run, const int32_t* panel, PanelState& state) {
  HWY_ALIGN std::array<int32_t, 2 * kCentresAtOnce * kLanes> products;
  for (size_t centre = 0; centre < run.terms.size(); centre += kCentresAtOnce) {
    const size_t place = centre % kGroupCentres;
    for (size_t point = 0; point < kPanelPoints; point += 2 * kLanes) {
      multiply(panel + point, run.groups + (centre - place) * run.pairs + place, run.pairs,
               products.data());
      offer_products(run, centre, products.data(), point, state);
      offer_products(run, centre, products.data() + kLanes, point + kLanes, state);
    }
  }
}

}  // namespace pgp::cpu::clusters::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::clusters {
namespace {

// Copies a direction's pairs of columns `stride` apart.
void spread_pairs(const int16_t* direction, size_t pairs, int32_t* to, size_t stride) {
  for (size_t i = 0; i < pairs; ++i) std::memcpy(to + i * stride, direction + 2 * i, sizeof(*to));
}

class ClusterProcessor : public Processor {
 public:
  explicit ClusterProcessor(Call& call) : call_(call) {}

  Location location() const override { return Location::kHost; }
  double product_error(size_t /*columns*/) const override { return 0; }

  void screen(const Screening& screening, std::span<const pgp::match::RowNumber> chosen,
              std::span<Podium> podiums) override {
    const size_t pairs = screening.points.columns / 2;
    const size_t count = screening.centres.count();
    Buffer<int32_t> groups(round_up(count, kGroupCentres) * pairs);
    call_.parallel_ranges(
        ceil_div(count, kGroupCentres), ceil_div(8192, pairs),
        [&](size_t begin, size_t end, unsigned) {
          for (size_t centre = begin * kGroupCentres; centre < end * kGroupCentres; ++centre) {
            const size_t place = centre % kGroupCentres;
            spread_pairs(screening.centres.of(std::min(centre, count - 1)), pairs,
                         &groups[(centre - place) * pairs + place], kGroupCentres);
          }
        });
    const size_t panels = ceil_div(size_t{1} << 19, (count + 32) * (pairs + 8));
    call_.parallel_ranges(
        chosen.size(), panels * kPanelPoints, [&](size_t at, size_t end, unsigned) {
          Buffer<int32_t> panel(pairs * kPanelPoints, 0);
          for (; at < end; at += kPanelPoints) {
            screen_next(screening, groups.data(), chosen.subspan(at), panel.data(), &podiums[at]);
          }
        });
  }

 private:
  // Takes the first panel of `chosen`.
  void screen_next(const Screening& screening, const int32_t* groups,
                   std::span<const pgp::match::RowNumber> chosen, int32_t* panel, Podium* podiums) {
    constexpr size_t kAhead = 4;
    const Directions& points = screening.points;
    const size_t pairs = points.columns / 2;
    const size_t count = std::min(chosen.size(), kPanelPoints);
    PanelState state{};
    for (auto& scores : state.scores) scores.fill(HUGE_VALF);
    for (size_t i = 0; i < count; ++i) {
      if (i + kAhead < chosen.size()) {
        prefetch_bytes(reinterpret_cast<uintptr_t>(points.of(chosen[i + kAhead])), 4 * pairs);
      }
      spread_pairs(points.of(chosen[i]), pairs, panel + i, kPanelPoints);
      state.lengths[i] = points.lengths[chosen[i]];
    }
    const std::span<const CentreTerms> terms = screening.terms;
    const size_t run = ceil_div(16384, pairs) * kGroupCentres;
    for (size_t first = 0; first < terms.size(); first += run) {
      call_.check();
      PGP_BEST_VERSION(screen_panel)
      ({groups + first * pairs, terms.subspan(first, std::min(run, terms.size() - first)), first,
        pairs, screening.slack},
       panel, state);
    }
    for (size_t i = 0; i < count; ++i) {
      podiums[i] = {state.scores[0][i], state.scores[1][i], state.scores[2][i],
                    static_cast<uint32_t>(state.centres[0][i]),
                    static_cast<uint32_t>(state.centres[1][i])};
    }
  }

  Call& call_;
};

}  // namespace
}  // namespace pgp::cpu::clusters

std::unique_ptr<pgp::clusters::Processor> pgp::cpu::make_cluster_processor(Call& call) {
  return std::make_unique<clusters::ClusterProcessor>(call);
}
#endif
