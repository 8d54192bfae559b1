#include "cpu/episodes/sweeper.h"

#include <array>

#include "cpu/dispatch.h"

#define HWY_TARGET_INCLUDE "cpu/episodes/hits.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::episodes::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// For each mask of eight lanes, the numbers of the lanes that it keeps.
constexpr auto kKeptLanes = [] {
  std::array<std::array<int32_t, 8>, 256> table{};
  for (size_t mask = 0; mask < table.size(); ++mask) {
    for (int32_t lane = 0, kept = 0; lane < 8; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][kept++] = lane;
    }
  }
  return table;
}();

// Without AVX-512, Highway 1.0.3's Compress copies its table to the stack at every use.
template <class Tag>
HWY_INLINE hn::Vec<Tag> compress(Tag tag, hn::Vec<Tag> values, hn::Mask<Tag> keeps) {
  if constexpr (hn::MaxLanes(Tag()) <= 8) {
    std::array<uint8_t, 8> bits{};
    hn::StoreMaskBits(tag, keeps, bits.data());
    return hn::TableLookupLanes(values, hn::SetTableIndices(tag, kKeptLanes[bits[0]].data()));
  } else {
    return hn::Compress(values, keeps);
  }
}

// Lays the windows' rows end to end, with each row's event for its slot. A window is mostly shorter
// than a vector, so the loop does as little as it can for each.
template <bool kFirstsOnly>
size_t lay_out_rows(const Timeline& timeline, std::span<const Window> windows, Hits& hits) {
  const hn::CappedTag<uint32_t, kFirstsOnly ? 16 : 8> tag;
  const hn::RebindToSigned<decltype(tag)> signed_tag;
  const hn::Rebind<uint8_t, decltype(tag)> byte_tag;
  const auto lanes = static_cast<Row>(hn::Lanes(tag));
  const auto lane = hn::Iota(tag, 0);
  const Code* events = timeline.events.data();
  const uint8_t* recency = timeline.recency.data();

  size_t size = hits.size;
  for (const Window window : windows) {
    for (Row row = window.begin; row < window.end; row += lanes) {
      auto types = hn::LoadU(tag, events + row);
      auto rows = hn::Add(lane, hn::Set(tag, row));
      size_t count = std::min(lanes, window.end - row);
      if constexpr (kFirstsOnly) {
        const auto offset = hn::BitCast(signed_tag, hn::Sub(rows, hn::Set(tag, window.begin)));
        const auto since = hn::PromoteTo(signed_tag, hn::LoadU(byte_tag, recency + row));
        const auto repeats =
            hn::Lt(since, hn::Min(offset, hn::Set(signed_tag, Timeline::kLongAgo)));
        const auto first = hn::AndNot(hn::RebindMask(tag, repeats), hn::FirstN(tag, count));
        types = compress(tag, types, first);
        rows = compress(tag, rows, first);
        count = hn::CountTrue(tag, first);
      }
      hn::StoreU(types, tag, &hits.slot[size]);
      hn::StoreU(rows, tag, &hits.row[size]);
      hn::StoreU(hn::Set(tag, window.start), tag, &hits.start[size]);
      hn::StoreU(hn::Set(tag, window.sequence_begin), tag, &hits.sequence_begin[size]);
      size += count;
    }
  }
  return size;
}

void append_hits(const Timeline& timeline, std::span<const Window> windows,
                 const uint32_t* slot_of_type, bool drops_repeats, Hits& hits) {
  const size_t end = drops_repeats ? lay_out_rows<true>(timeline, windows, hits)
                                   : lay_out_rows<false>(timeline, windows, hits);
  const hn::CappedTag<uint32_t, 16> tag;
  const hn::RebindToSigned<decltype(tag)> signed_tag;
  const size_t lanes = hn::Lanes(tag);
  hn::StoreU(hn::Zero(tag), tag, &hits.slot[end]);

  size_t size = hits.size;
  for (size_t i = hits.size; i < end; i += lanes) {
    const auto types = hn::BitCast(signed_tag, hn::LoadU(tag, &hits.slot[i]));
    const auto slots = hn::GatherIndex(tag, slot_of_type, types);
    const auto hit =
        hn::AndNot(hn::Eq(slots, hn::Set(tag, kNoSlot)), hn::FirstN(tag, std::min(lanes, end - i)));
    hn::StoreU(compress(tag, slots, hit), tag, &hits.slot[size]);
    for (uint32_t* column : {hits.row.data(), hits.start.data(), hits.sequence_begin.data()}) {
      hn::StoreU(compress(tag, hn::LoadU(tag, column + i), hit), tag, column + size);
    }
    size += hn::CountTrue(tag, hit);
  }
  hits.size = size;
}

}  // namespace pgp::cpu::episodes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::episodes {

void append_hits(const Timeline& timeline, std::span<const Window> windows,
                 const uint32_t* slot_of_type, bool drops_repeats, Hits& hits) {
  PGP_BEST_VERSION(append_hits)(timeline, windows, slot_of_type, drops_repeats, hits);
}

}  // namespace pgp::cpu::episodes
#endif
