#include "core/match/votes.h"

#include <algorithm>
#include <cmath>

#include "core/exec/fresh_memory.h"
#include "core/exec/sort.h"

namespace pgp::match {
namespace {

constexpr size_t kVotesPerCheck = 65536;

// The weights of one query's neighbours, which are sorted. Long double has the range for 1/d and
// for the sum of any distances.
class Weigher {
 public:
  Weigher(Weights weights, std::span<const Neighbour> neighbours)
      : weights_(weights), nearest_(neighbours[0].distance) {
    if (weights == Weights::kLinear) {
      for (const Neighbour& neighbour : neighbours) total_ += neighbour.distance;
      if (neighbours.size() == 1 || total_ == 0 || std::isinf(total_)) weights_ = Weights::kUniform;
    } else if (std::isinf(nearest_)) {
      weights_ = Weights::kUniform;
    }
  }

  // Returns a number in proportion to the weight. Leaving out the division keeps tied linear votes
  // exactly tied.
  long double operator()(double distance) const {
    if (weights_ == Weights::kUniform) return 1;
    if (weights_ == Weights::kLinear) return total_ - distance;
    if (nearest_ == 0) return distance == 0 ? 1 : 0;
    return 1.0L / distance;
  }

 private:
  Weights weights_;
  double nearest_;
  long double total_ = 0;
};

// Writes at most as many votes as there are neighbours, and returns their number. `ranks` is
// scratch.
size_t count_votes(Call& call, const Rows& table, std::span<const Neighbour> neighbours,
                   Weights weights, Buffer<uint64_t>& ranks, Vote* votes) {
  if (neighbours.empty()) return 0;
  const Weigher weigh(weights, neighbours);
  long double total = 0;
  ranks.resize(neighbours.size());
  for (size_t rank = 0; rank < neighbours.size(); ++rank) {
    if (rank % kVotesPerCheck == kVotesPerCheck - 1) call.check();
    ranks[rank] = static_cast<uint64_t>(table.outcomes[neighbours[rank].row]) << 32 | rank;
    total += weigh(neighbours[rank].distance);
  }
  if (ranks.size() <= kVotesPerCheck) {
    std::ranges::sort(ranks);
  } else {
    parallel_sort(call, std::span<uint64_t>(ranks));
  }

  size_t count = 0;
  size_t winner = 0;
  uint32_t winner_rank = 0;
  for (size_t i = 0; i < ranks.size(); ++count) {
    const auto label = static_cast<Code>(ranks[i] >> 32);
    const auto best_rank = static_cast<uint32_t>(ranks[i]);
    long double sum = 0;
    for (; i < ranks.size() && ranks[i] >> 32 == label; ++i) {
      if (i % kVotesPerCheck == kVotesPerCheck - 1) call.check();
      sum += weigh(neighbours[static_cast<uint32_t>(ranks[i])].distance);
    }
    votes[count] = {label, static_cast<double>(sum / total)};
    const double lead = votes[count].share - votes[winner].share;
    if (count == 0 || lead > 0 || (lead == 0 && best_rank < winner_rank)) {
      winner = count;
      winner_rank = best_rank;
    }
  }
  std::swap(votes[0], votes[winner]);
  return count;
}

size_t queries_per_task(const Problem& problem) {
  return ceil_div(4096, std::max<size_t>(problem.most_neighbours(), 1));
}

}  // namespace

Ballots classify(Call& call, const Problem& problem, Processors<Processor>& processors,
                 Weights weights) {
  Ballots ballots;
  ballots.ends.resize(problem.queries.count);
  const size_t most = problem.most_neighbours();
  Buffer<Vote> loose;
  search(call, problem, processors, false, [&](const Ranking& ranking) {
    const size_t first = ranking.begin();
    const size_t count = ranking.end() - first;
    loose.resize(count * most);
    call.parallel_ranges(count, queries_per_task(problem), [&](size_t begin, size_t end, unsigned) {
      Buffer<uint64_t> ranks;
      for (size_t i = begin; i < end; ++i) {
        ballots.ends[first + i] = count_votes(call, problem.table, ranking.neighbours(first + i),
                                              weights, ranks, loose.data() + i * most);
      }
    });
    size_t total = ballots.votes.size();
    for (size_t& end : std::span(ballots.ends).subspan(first, count)) end = total += end;
    const size_t added = total - ballots.votes.size();
    touch_on_threads(call, std::span(ballots.votes.extend(added), added));
    call.parallel_ranges(count, queries_per_task(problem), [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        const size_t size = ballots.of(first + i).size();
        std::copy_n(loose.data() + i * most, size,
                    ballots.votes.data() + ballots.ends[first + i] - size);
      }
    });
  });
  return ballots;
}

Buffer<double> regress(Call& call, const Problem& problem, Processors<Processor>& processors,
                       Weights weights) {
  Buffer<double> predictions(problem.queries.count);
  const auto predict = [&](std::span<const Neighbour> neighbours) {
    if (neighbours.empty()) return std::nan("");
    const Weigher weigh(weights, neighbours);
    long double sum = 0;
    long double total = 0;
    for (const Neighbour& neighbour : neighbours) {
      if (neighbours.size() > kVotesPerCheck) call.check();
      const long double weight = weigh(neighbour.distance);
      sum += weight * problem.table.outcomes[neighbour.row];
      total += weight;
    }
    return static_cast<double>(sum / total);
  };
  search(call, problem, processors, false, [&](const Ranking& ranking) {
    const size_t first = ranking.begin();
    call.parallel_ranges(ranking.end() - first, queries_per_task(problem),
                         [&](size_t begin, size_t end, unsigned) {
                           for (size_t query = first + begin; query < first + end; ++query) {
                             predictions[query] = predict(ranking.neighbours(query));
                           }
                         });
  });
  return predictions;
}

}  // namespace pgp::match
