#include "core/shards/matching.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <tuple>

#include "core/exec/result_limit.h"
#include "core/exec/sort.h"

namespace pgp::shards {
namespace {

// The rows of one reply, one after the other.
class Run {
 public:
  Run(Reply reply, size_t round, bool has_query_ids)
      : bytes_(std::move(reply.bytes)), round_(round), has_query_ids_(has_query_ids) {}

  // Returns false after the last row.
  bool advance() {
    if (read_ == bytes_.size()) return false;
    if (has_query_ids_) head_.query_id = next<int64_t>();
    head_.id = next<int64_t>();
    head_.distance = next<double>();
    return true;
  }

  const Match& head() const { return head_; }
  // Tells the head's query from all others.
  std::pair<int64_t, size_t> query() const { return {head_.query_id, round_}; }
  auto order() const { return std::tuple(query(), head_.distance, head_.id); }

 private:
  template <class T>
  T next() {
    uint64_t word = 0;
    if (bytes_.size() - read_ < sizeof(word)) throw malformed_message();
    std::memcpy(&word, &bytes_[read_], sizeof(word));
    read_ += sizeof(word);
    return std::bit_cast<T>(be64toh(word));
  }

  Buffer<char> bytes_;
  size_t read_ = 0;
  size_t round_;
  bool has_query_ids_;
  Match head_;
};

class Merge {
 public:
  Merge(Call& call, Transport& transport, bool has_query_ids)
      : call_(call), transport_(transport), has_query_ids_(has_query_ids) {}

  void ask(std::string_view request) {
    call_.begin_phase("searching on the shards");
    skipped_rows_ = 0;
    for (Reply& reply : transport_.exchange(request, {}, call_.settings().max_results)) {
      skipped_rows_ += reply.skipped_rows;
      runs_.emplace_back(std::move(reply), rounds_, has_query_ids_);
    }
    ++rounds_;
  }

  // Each round reads the same rows.
  uint64_t skipped_rows() const { return skipped_rows_; }

  void take_best(size_t k, TakeMatch take) {
    call_.begin_phase("merging the shards' rows");
    const auto comes_later = [](const Run* a, const Run* b) { return a->order() > b->order(); };
    Buffer<Run*> heap;
    for (Run& run : runs_) {
      if (run.advance()) heap.push_back(&run);
    }
    std::ranges::make_heap(heap, comes_later);
    std::pair<int64_t, size_t> query;
    uint64_t rank = 0;
    for (size_t merged = 0; !heap.empty(); ++merged) {
      if (merged % 1024 == 0) call_.check();
      std::ranges::pop_heap(heap, comes_later);
      Run& run = *heap.back();
      if (std::exchange(query, run.query()) != run.query()) rank = 0;
      Match match = run.head();
      match.rank = ++rank;
      if (rank <= k) take(match);
      if (run.advance()) {
        std::ranges::push_heap(heap, comes_later);
      } else {
        heap.pop_back();
      }
    }
  }

 private:
  Call& call_;
  Transport& transport_;
  bool has_query_ids_;
  Vector<Run> runs_;
  size_t rounds_ = 0;
  uint64_t skipped_rows_ = 0;
};

// A shard answers by the queries' ids, so those of one request must differ. If some are equal, all
// travel under their positions in the result. But exclude_self needs the true ids, and then equal
// ones go in successive rounds.
class QueryRounds {
 public:
  QueryRounds(Call& call, const Queries& queries, bool needs_ids)
      : call_(call), queries_(queries), order_(queries.ids.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    parallel_sort(call, std::span(order_), [&](size_t a, size_t b) {
      return std::pair(queries.ids[a], a) < std::pair(queries.ids[b], b);
    });
    const auto by_id = [&](size_t query) { return queries.ids[query]; };
    uses_positions_ = !needs_ids && std::ranges::adjacent_find(order_, {}, by_id) != order_.end();
    for (size_t position = 0; position < order_.size(); ++position) {
      if (position % 1024 == 0) call.check();
      if (position == 0 || sent_id(position) != sent_id(position - 1)) due_.push_back(position);
    }
  }

  bool done() const { return due_.empty(); }

  Buffer<char> next_request() {
    Buffer<char> request;
    Buffer<size_t> later;
    for (const size_t position : due_) {
      call_.check();
      const std::string_view array = queries_.arrays[order_[position]];
      if (!request.empty()) request.append(kQuerySeparator);
      request.append(concat('{', sent_id(position)));
      request.append(array.substr(array.find(',')));
      if (position + 1 < order_.size() && sent_id(position + 1) == sent_id(position)) {
        later.push_back(position + 1);
      }
    }
    due_ = std::move(later);
    return request;
  }

  int64_t true_id(int64_t sent) const {
    if (!uses_positions_) return sent;
    if (static_cast<size_t>(sent) >= order_.size()) throw malformed_message();
    return queries_.ids[order_[sent]];
  }

 private:
  int64_t sent_id(size_t position) const {
    return uses_positions_ ? static_cast<int64_t>(position) : queries_.ids[order_[position]];
  }

  Call& call_;
  const Queries& queries_;
  Buffer<size_t> order_;  // the query at each position
  Buffer<size_t> due_;    // the positions of the next round
  bool uses_positions_ = false;
};

}  // namespace

uint64_t match_pattern(Call& call, Transport& transport, size_t k, TakeMatch take) {
  Merge merge(call, transport, false);
  merge.ask({});
  merge.take_best(k, take);
  return merge.skipped_rows();
}

uint64_t join(Call& call, Transport& transport, const Queries& queries, const match::Goal& goal,
              bool limits_results, TakeMatch take) {
  QueryRounds rounds(call, queries, goal.exclude_self);
  Merge merge(call, transport, true);
  // Even without queries the shards check the table expression.
  do {
    const Buffer<char> request = rounds.next_request();
    merge.ask({request.data(), request.size()});
  } while (!rounds.done());

  uint64_t rows = 0;
  merge.take_best(goal.k, [&](Match match) {
    if (limits_results) check_result_limit(call, ++rows, "Give k or a smaller max_distance");
    match.query_id = rounds.true_id(match.query_id);
    take(match);
  });
  return merge.skipped_rows();
}

}  // namespace pgp::shards
