#include "cpu/episodes/hits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/episodes/hits.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::episode_sweep::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

void append_hits(const episodes::Timeline& timeline, std::span<const episodes::Window> windows,
                 const uint32_t* slot_of_type, bool firsts_only, Hits& hits) {
  const hn::CappedTag<uint32_t, 16> tag;
  const hn::RebindToSigned<decltype(tag)> signed_tag;
  const hn::Rebind<uint8_t, decltype(tag)> byte_tag;
  const auto lanes = static_cast<Row>(hn::Lanes(tag));
  const auto lane = hn::Iota(signed_tag, 0);
  // Every row is long enough after the last of its type if the distance is capped at zero.
  const auto cap = hn::Set(signed_tag, firsts_only ? episodes::Timeline::kLongAgo : 0);
  const Code* events = timeline.events.data();
  const uint8_t* recency = timeline.recency.data();

  size_t size = hits.size;
  for (const episodes::Window window : windows) {
    const auto length = hn::Set(signed_tag, static_cast<int32_t>(window.end - window.begin));
    for (Row row = window.begin; row < window.end; row += lanes) {
      const auto offset =
          hn::Add(lane, hn::Set(signed_tag, static_cast<int32_t>(row - window.begin)));
      const auto since = hn::PromoteTo(signed_tag, hn::LoadU(byte_tag, recency + row));
      const auto fresh = hn::AndNot(hn::Lt(since, hn::Min(offset, cap)), hn::Lt(offset, length));
      const auto slots =
          hn::GatherIndex(tag, slot_of_type, hn::BitCast(signed_tag, hn::LoadU(tag, events + row)));
      const auto hit = hn::AndNot(hn::Eq(slots, hn::Set(tag, kNoSlot)), hn::RebindMask(tag, fresh));
      const auto rows = hn::Add(hn::BitCast(tag, lane), hn::Set(tag, row));
      hn::StoreU(hn::Compress(slots, hit), tag, &hits.slot[size]);
      hn::StoreU(hn::Compress(rows, hit), tag, &hits.row[size]);
      hn::StoreU(hn::Set(tag, window.start), tag, &hits.start[size]);
      hn::StoreU(hn::Set(tag, window.sequence_begin), tag, &hits.sequence_begin[size]);
      size += hn::CountTrue(tag, hit);
    }
  }
  hits.size = size;
}

}  // namespace pgp::cpu::episode_sweep::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::episode_sweep {

HWY_EXPORT(append_hits);

void append_hits(const episodes::Timeline& timeline, std::span<const episodes::Window> windows,
                 const uint32_t* slot_of_type, bool firsts_only, Hits& hits) {
  HWY_DYNAMIC_DISPATCH(append_hits)(timeline, windows, slot_of_type, firsts_only, hits);
}

}  // namespace pgp::cpu::episode_sweep
#endif
