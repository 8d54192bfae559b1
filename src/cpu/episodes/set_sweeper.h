// Counts the extensions of an unordered prefix together, in one pass around its minimal windows.
#pragma once

#include "core/episodes/host_matcher.h"
#include "core/episodes/processor.h"
#include "core/episodes/windows.h"
#include "cpu/families.h"

namespace pgp::cpu::episodes {

// Counts the extensions of an unordered prefix together, in one pass around its minimal windows.
class SetSweeper {
 public:
  SetSweeper(Call& call, const LogView& view);

  // Counts in `log`, which must be whole sequences. The prefix has none of the events. The result
  // has an element for each event, and is valid until the next use.
  std::span<const Progress> count(const Stretch& log, std::span<const Code> prefix,
                                  std::span<const Code> events);

 private:
  // The window's neighbours start at `floor` and end at `ceiling`.
  void sweep_around(const Reach* reach, const MinimalWindow& window, Row floor, Row ceiling);
  template <class Complete>
  void visit(Row begin, Row end, Row sequence_begin, const Complete& complete);

  Call& call_;
  const LogView& view_;
  Buffer<uint32_t> slot_of_type_;  // 0 for the types that are not counted
  Buffer<Progress> progress_;      // by slot
};

}  // namespace pgp::cpu::episodes
