// Mined patterns, and the order in which calls return them.
#pragma once

#include <optional>
#include <span>

#include "core/base/basics.h"
#include "core/base/prefetch.h"
#include "core/exec/call.h"
#include "core/memory/buffer.h"

namespace pgp {

struct Pattern {
  std::span<const Code> codes;
  uint64_t count = 0;
  uint64_t sequences = 0;  // for episodes
};

// The order of results: higher count, then smaller size, then the codes from left to right.
bool ranks_before(const Pattern& a, const Pattern& b);

class PatternList {
 public:
  // How far ahead a loop does well to prefetch().
  static constexpr size_t kLookAhead = 16;

  void add(const Pattern& pattern) {
    entries_.push_back({pattern.count, pattern.sequences, codes_.size(), pattern.codes.size()});
    codes_.append(pattern.codes);
  }
  void append(const PatternList& other);
  void set_tally(size_t index, uint64_t count, uint64_t sequences) {
    entries_[index].count = count;
    entries_[index].sequences = sequences;
  }
  // Joins all patterns of `lists`, which are left empty.
  static PatternList join(Call& call, std::span<PatternList> lists);

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  Pattern operator[](size_t index) const { return pattern_of(entries_[index]); }
  // Sorting leaves the codes where they are, so a loop in sorted order gains by asking ahead.
  void prefetch(size_t index) const {
    if (index >= size()) return;
    const std::span<const Code> codes = (*this)[index].codes;
    pgp::prefetch(codes.data());
    pgp::prefetch(codes.data() + codes.size());
  }

  // In a list of patterns of one size that is sorted by their codes, the index of the one with
  // `codes`.
  std::optional<size_t> find(std::span<const Code> codes) const;

  // Orders the patterns by ranks_before.
  void sort(Call& call) { Sorter(call, *this).sort(true); }
  // Orders the patterns by size, then codes.
  void sort_ignoring_counts(Call& call) { Sorter(call, *this).sort(false); }
  // Drops all later patterns, without freeing their memory.
  void keep_first(size_t count) { entries_.resize(std::min(count, size())); }

  template <class Archive>
  void save(Archive& archive) const {
    archive.put(entries_, codes_);
  }
  template <class Archive>
  void load(Archive& archive) {
    archive.get(entries_, codes_);
  }
  // Whether all patterns that were loaded lie among the codes.
  bool is_consistent() const {
    return std::ranges::all_of(entries_, [&](const Entry& entry) {
      return uint64_t{entry.offset} + entry.size <= codes_.size();
    });
  }

 private:
  struct Entry {
    uint64_t count;
    uint64_t sequences;
    uint64_t offset : 40;
    uint64_t size : 24;
  };

  // Brings together the patterns of one count and size, then sorts each such group by its codes.
  class Sorter {
   public:
    Sorter(Call& call, PatternList& list) : call_(call), list_(list) {}
    void sort(bool by_count);

   private:
    struct Scratch;

    void sort_group(std::span<Entry> group, Scratch& scratch) const;
    void sort_by_key(std::span<Entry> group, size_t skipped, Scratch& scratch) const;

    Call& call_;
    PatternList& list_;
    unsigned code_bits_ = 0;
  };

  Pattern pattern_of(const Entry& entry) const {
    return {{codes_.data() + entry.offset, entry.size}, entry.count, entry.sequences};
  }

  Buffer<Entry> entries_;
  Buffer<Code> codes_;
};

}  // namespace pgp
