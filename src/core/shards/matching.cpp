#include "core/shards/matching.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <tuple>

namespace pgp::shards {
namespace {

template <class T>
T take_word(std::string_view& bytes) {
  uint64_t word = 0;
  if (bytes.size() < sizeof(word)) throw malformed_message();
  std::memcpy(&word, bytes.data(), sizeof(word));
  bytes.remove_prefix(sizeof(word));
  return std::bit_cast<T>(be64toh(word));
}

// The rows that one shard found in one round, one after the other.
class Run {
 public:
  Run(std::string_view rows, size_t round, bool has_query_ids)
      : rest_(rows), round_(round), has_query_ids_(has_query_ids) {}

  // Returns false after the last row.
  bool advance() {
    if (rest_.empty()) return false;
    if (has_query_ids_) head_.query_id = take_word<int64_t>(rest_);
    head_.id = take_word<int64_t>(rest_);
    head_.distance = take_word<double>(rest_);
    return true;
  }

  const Match& head() const { return head_; }
  // Tells the head's query from all others.
  std::pair<int64_t, size_t> query() const { return {head_.query_id, round_}; }
  auto order() const { return std::tuple(query(), head_.distance, head_.id); }

 private:
  std::string_view rest_;
  size_t round_;
  bool has_query_ids_;
  Match head_;
};

class Merge {
 public:
  // Asks the shards.
  Merge(Call& call, Transport& transport, std::string_view request, bool is_join) : call_(call) {
    call.begin_phase("searching on the shards");
    replies_ = transport.exchange(request, {}, call.settings().max_results);
    for (const Reply& reply : replies_) {
      skipped_rows_ += reply.skipped_rows;
      std::string_view rest = reply.view();
      for (size_t round = 0; !rest.empty(); ++round) {
        const size_t size = is_join ? take_word<uint64_t>(rest) : rest.size();
        if (size > rest.size()) throw malformed_message();
        runs_.emplace_back(rest.substr(0, size), round, is_join);
        rest.remove_prefix(size);
      }
    }
  }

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
  std::vector<Reply> replies_;
  Vector<Run> runs_;
  uint64_t skipped_rows_ = 0;
};

// A shard answers by the queries' ids, so those of one round must differ. If some are equal, all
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
  }

  Buffer<char> request() const {
    Buffer<size_t> due;  // the positions of the next round
    for (size_t position = 0; position < order_.size(); ++position) {
      if (position % 1024 == 0) call_.check();
      if (position == 0 || sent_id(position) != sent_id(position - 1)) due.push_back(position);
    }
    Buffer<char> request;
    while (!due.empty()) {
      Buffer<size_t> later;
      for (const size_t position : due) {
        call_.check();
        const std::string_view array = queries_.arrays[order_[position]];
        if (!request.empty())
          request.append(position == due[0] ? kRoundSeparator : kQuerySeparator);
        request.append(concat('{', sent_id(position)));
        request.append(array.substr(array.find(',')));
        if (position + 1 < order_.size() && sent_id(position + 1) == sent_id(position)) {
          later.push_back(position + 1);
        }
      }
      due = std::move(later);
    }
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
  bool uses_positions_ = false;
};

}  // namespace

uint64_t match_pattern(Call& call, Transport& transport, size_t k, TakeMatch take) {
  Merge merge(call, transport, {}, false);
  merge.take_best(k, take);
  return merge.skipped_rows();
}

uint64_t join(Call& call, Transport& transport, const Queries& queries, const match::Goal& goal,
              bool limits_results, TakeMatch take) {
  const QueryRounds rounds(call, queries, goal.exclude_self);
  const Buffer<char> request = rounds.request();
  Merge merge(call, transport, {request.data(), request.size()}, true);

  uint64_t rows = 0;
  merge.take_best(goal.k, [&](Match match) {
    if (limits_results) check_result_limit(call, ++rows, "Give k or a smaller max_distance");
    match.query_id = rounds.true_id(match.query_id);
    take(match);
  });
  return merge.skipped_rows();
}

}  // namespace pgp::shards
