// The vectorised part of a sweep: picking out the rows of interest from many short windows.
#pragma once

#include <array>
#include <span>

#include "core/episodes/timeline.h"
#include "core/episodes/windows.h"
#include "cpu/families.h"

namespace pgp::cpu::episodes {

// Rows at which an extension ends, in order.
struct Hits {
  static constexpr size_t kCapacity = 1024;
  using Column = std::array<uint32_t, kCapacity + Timeline::kPadding>;

  size_t size = 0;
  Column slot;
  Column row;
  Column start;
  Column sequence_begin;
};

inline constexpr uint32_t kNoSlot = UINT32_MAX;

// Appends the windows' rows whose event has a slot; `hits` must have the capacity for them. With
// `drops_repeats` a row may be left out if its window has an earlier one of that type.
void append_hits(const Timeline& timeline, std::span<const Window> windows,
                 const uint32_t* slot_of_type, bool drops_repeats, Hits& hits);

}  // namespace pgp::cpu::episodes
