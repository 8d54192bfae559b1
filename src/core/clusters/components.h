// Connected components of points, and the search from each into the others.
#pragma once

#include <atomic>

#include "core/clusters/points.h"

namespace pgp::clusters {

// Union-find, which any number of threads may use at once. A set's root is its smallest member.
class DisjointSets {
 public:
  DisjointSets(Call& call, size_t count) : parents_(iota_buffer<RowNumber>(call, count)) {}

  RowNumber find(RowNumber member) {
    for (;;) {
      const RowNumber above = parent(member).load(std::memory_order_relaxed);
      const RowNumber next = parent(above).load(std::memory_order_relaxed);
      if (next == above) return above;
      parent(member).store(next, std::memory_order_relaxed);
      member = next;
    }
  }

  // Returns whether the two were apart.
  bool unite(RowNumber left, RowNumber right) {
    for (;;) {
      left = find(left);
      right = find(right);
      if (left == right) return false;
      if (left < right) std::swap(left, right);
      if (parent(left).compare_exchange_strong(left, right)) return true;
    }
  }

 private:
  std::atomic_ref<RowNumber> parent(RowNumber member) { return std::atomic_ref(parents_[member]); }

  Buffer<RowNumber> parents_;
};

// How many neighbours of each point to list at first. With many columns a longer list costs little
// beside the comparisons, and spares searches across components.
inline size_t listed_neighbours(const Rows& rows) { return rows.width <= 8 ? 12 : 32; }

// A point that takes part in a search across components.
struct Participant {
  RowNumber point;
  RowNumber component;
  double radius;        // within which it asks for neighbours; negative if it is only to be found
  double least_radius;  // it is of no use to a point that asks within this or less
};

inline constexpr double kNoRadius = -1;

// Some of a point's neighbours in other components, nearest first.
struct Crossing {
  RowNumber point;
  std::span<const Neighbour> nearest;
  // No point that was searched and is not listed is nearer than this.
  double frontier;
};

// Searches from each participant that asks among those of all other components, a part of them at a
// time, and gives `take` the nearest k of each part. It is called on any thread, but never on two
// for one point.
void search_across(const Context& context, const Points& points, Buffer<Participant> participants,
                   size_t k, FunctionRef<void(const Crossing&)> take);

}  // namespace pgp::clusters
