#include "core/match/search.h"

#include <algorithm>
#include <cmath>

#include "core/exec/fresh_memory.h"
#include "core/exec/loops.h"

namespace pgp::match {
namespace {

// Under the plain metrics a query must be complete, and under some it must have shares.
bool is_usable(const Problem& problem, size_t query) {
  const Rows& queries = problem.queries;
  if (queries.is_packed) {
    return queries.are_incomplete == nullptr || queries.are_incomplete[query] == 0;
  }
  const MetricInfo& info = problem.space.info();
  bool has_shares = !info.needs_shares() || problem.space.smoothing() > 0;
  for (size_t column = 0; column < queries.width; ++column) {
    const double value = queries.number(query, column);
    if (std::isnan(value) && !info.is_mixed) return false;
    has_shares = has_shares || value > 0;
  }
  return has_shares;
}

Buffer<RowNumber> usable_queries(Call& call, const Problem& problem, size_t begin, size_t end) {
  if (!problem.checks_queries) return iota_buffer<RowNumber>(call, end - begin, begin);
  Buffer<RowNumber> queries;
  queries.reserve(end - begin);
  for (size_t query = begin; query < end; ++query) {
    call.check();
    if (is_usable(problem, query)) queries.push_back(query);
  }
  return queries;
}

Buffer<RowNumber> search_again(Processor& processor, const PassPlan& plan, Ranking& ranking,
                               std::span<const RowNumber> queries) {
  const size_t batch = processor.batch_size(ranking.problem(), plan);
  Buffer<RowNumber> open;
  for (size_t done = 0; done < queries.size(); done += batch) {
    const auto part = queries.subspan(done, std::min(batch, queries.size() - done));
    for (const RowNumber query : part) ranking.forget(query);
    open.append(processor.start(ranking.problem(), Buffer<RowNumber>(part), plan)->finish(ranking));
  }
  return open;
}

}  // namespace

void complete_pass(Call& call, Pass& pass, Processor& processor, Processors<Processor>& processors,
                   Ranking& ranking) {
  Buffer<RowNumber> open = pass.finish(ranking);
  if (open.empty()) return;
  Problem rest = ranking.problem();
  rest.queries.count = open.size();
  if (rest.input != nullptr && rest.queries.count > 1 && !BoxTree::is_kept(rest)) {
    call.note_kernel(name_of(Kernel::kTiled));
    open = search_again(processor, {Kernel::kTiled, true}, ranking, open);
    if (open.empty()) return;
    rest.queries.count = open.size();
  }
  call.note_kernel("recheck on the CPU");
  search_again(processors.cpu(), {processors.cpu().choose_kernel(rest), true}, ranking, open);
}

void search(Call& call, const Problem& problem, Processors<Processor>& processors,
            bool limits_results, FunctionRef<void(const Ranking&)> take) {
  const size_t count = problem.queries.count;
  call.begin_phase("searching");
  Processor& processor = processors.pick(estimate_cost(call, problem));
  PassPlan plan{processor.choose_kernel(problem)};
  const bool is_empty = count == 0 || problem.table.count == 0;
  if (!is_empty) call.note_kernel(name_of(plan.kernel));
  if (!is_empty && plan.kernel == Kernel::kBoxes) plan.tree = BoxTree::of(call, problem);
  note_search(call, problem, plan.kernel);
  const size_t available = call.available_for(workspace::kRankings);
  const size_t largest = std::clamp<size_t>(available / Ranking::bytes_per_query(problem), 1,
                                            is_empty ? 65536 : processor.batch_size(problem, plan));
  const size_t batch = ceil_div(count, std::max<size_t>(ceil_div(count, largest), 1));

  const auto start = [&](size_t begin) -> std::unique_ptr<Pass> {
    if (begin >= count || is_empty) return nullptr;
    Buffer<RowNumber> queries =
        usable_queries(call, problem, begin, std::min(count, begin + batch));
    return queries.empty() ? nullptr : processor.start(problem, std::move(queries), plan);
  };
  size_t results = 0;
  // The GPU filters the next batch while the threads rank this one.
  std::unique_ptr<Pass> next = start(0);
  for (size_t begin = 0; begin < count; begin += batch) {
    const std::unique_ptr<Pass> pass = std::exchange(next, start(begin + batch));
    Ranking ranking(call, problem, begin, std::min(count, begin + batch), limits_results, results);
    if (pass) complete_pass(call, *pass, processor, processors, ranking);
    ranking.sort();
    results = ranking.results();
    take(ranking);
    call.set_progress(static_cast<double>(ranking.end()) / static_cast<double>(count));
  }
}

NeighbourLists find_neighbours(Call& call, const Problem& problem,
                               Processors<Processor>& processors, bool limits_results) {
  if (problem.goal.max_distance == kInfinity && !problem.checks_queries &&
      !problem.space.info().needs_shares() && !problem.space.skips_missing()) {
    // Nearly every query will have its k rows, so a result that is too large is known to be.
    const size_t each = std::min(problem.goal.k, std::max<size_t>(problem.table.count, 1) - 1);
    const size_t rows = problem.queries.count * each;
    if (limits_results && !problem.goal.exclude_self) check_neighbour_limit(call, rows);
    call.memory(Location::kHost)->require(std::min(rows, SIZE_MAX / 64) * sizeof(Neighbour));
  }
  NeighbourLists lists;
  lists.ends.resize(problem.queries.count);
  search(call, problem, processors, limits_results, [&](const Ranking& ranking) {
    size_t total = lists.neighbours.size();
    for (size_t query = ranking.begin(); query < ranking.end(); ++query) {
      lists.ends[query] = total += ranking.neighbours(query).size();
    }
    const size_t added = total - lists.neighbours.size();
    touch_on_threads(call, std::span(lists.neighbours.extend(added), added));
    const size_t count = ranking.end() - ranking.begin();
    call.parallel_ranges(
        count, ceil_div(4096 * count, added + 1), [&](size_t begin, size_t end, unsigned) {
          for (size_t query = ranking.begin() + begin; query < ranking.begin() + end; ++query) {
            Neighbour* to =
                lists.neighbours.data() + lists.ends[query] - ranking.neighbours(query).size();
            for_each_chunk(call, ranking.neighbours(query), [&](std::span<const Neighbour> chunk) {
              to = std::ranges::copy(chunk, to).out;
            });
          }
        });
  });
  return lists;
}

}  // namespace pgp::match
