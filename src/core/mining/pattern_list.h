// Mined patterns, and the order in which calls return them.
#pragma once

#include <span>

#include "core/basics.h"
#include "core/buffer.h"
#include "core/call.h"

namespace pgp {

struct Pattern {
  std::span<const Code> codes;
  uint64_t count = 0;
  uint64_t sequences = 0;  // for episodes
};

// Higher count, then smaller size, then the codes from left to right.
bool ranks_before(const Pattern& a, const Pattern& b);

class PatternList {
 public:
  void add(const Pattern& pattern) {
    entries_.push_back({pattern.count, pattern.sequences, codes_.size(), pattern.codes.size()});
    codes_.append(pattern.codes);
  }
  void append(const PatternList& other);

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  Pattern operator[](size_t index) const { return pattern_of(entries_[index]); }

  // Orders the patterns by ranks_before.
  void sort(Call& call);
  // Keeps the first `count`, and frees the rest.
  void truncate(size_t count);

 private:
  struct Entry {
    uint64_t count;
    uint64_t sequences;
    uint64_t offset : 40;
    uint64_t size : 24;
  };

  Pattern pattern_of(const Entry& entry) const {
    return {{codes_.data() + entry.offset, entry.size}, entry.count, entry.sequences};
  }

  Buffer<Entry> entries_;
  Buffer<Code> codes_;
};

}  // namespace pgp
