// Which events come soon enough after a prefix to extend it. In a log of many types, few do.
#pragma once

#include <optional>

#include "core/episodes/event_log.h"

namespace pgp::episodes {

class Followers {
 public:
  // With `may_join` the events of the prefix's last moment count as well.
  Followers(Call& call, const LogView& view, bool may_join = false)
      : call_(call), timeline_(view.timeline()), counting_(view.counting()), may_join_(may_join) {}

  // Sorted events, among which are all that extend `prefix` to `least` or more occurrences. The
  // events are valid until the next use. Returns nothing if it is quicker to try `alternatives`
  // events.
  std::optional<std::span<const Code>> of(std::span<const Code> prefix, uint64_t least,
                                          size_t alternatives);

 private:
  struct Rows {
    Row begin;
    Row end;
  };

  // Where an occurrence that has `row` can have the event that comes `steps` later.
  Rows near(Row row, size_t steps) const;

  Call& call_;
  const Timeline& timeline_;
  const Counting& counting_;
  bool may_join_;
  Buffer<Rows> windows_;
  Buffer<Row> tallies_;  // by type, and all zeros between uses
  Buffer<Code> events_;
};

}  // namespace pgp::episodes
