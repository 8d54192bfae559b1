#include "engine/jobs/match_jobs.h"

#include <atomic>
#include <numeric>

#include "core/exec/sort.h"
#include "core/match/feature_table.h"

namespace pgp::engine {
namespace {

using match::FeatureTable;

struct PatternRequest : Batcher::Request {
  explicit PatternRequest(const match::PatternQuery& query)
      : pattern(query.pattern.begin(), query.pattern.end()), goal(query.searched_goal()) {}

  std::vector<double> pattern;
  match::Goal goal;
  std::vector<match::Neighbour> nearest;
};

// Nothing if the pattern has to be searched alone.
std::optional<match::Matches> search_with_others(Task& task, const FeatureTable& table,
                                                 const match::PatternQuery& query) {
  // Every pattern of a batch gets the largest k among them.
  constexpr size_t kLargestK = 128;
  if (query.goal.k > kLargestK) return std::nullopt;
  const auto pass = [&](std::span<Batcher::Request* const> batch) {
    const auto request = [&](size_t i) { return static_cast<PatternRequest*>(batch[i]); };
    Buffer<double> patterns;
    match::Goal widest = request(0)->goal;
    for (size_t i = 0; i < batch.size(); ++i) {
      patterns.append(request(i)->pattern);
      widest.k = std::max(widest.k, request(i)->goal.k);
      widest.max_distance = std::max(widest.max_distance, request(i)->goal.max_distance);
    }
    Processors<match::Processor> processors = task.device().match_processors();
    match::search_patterns(task.call(), processors, table, match::Residency::kResident,
                           query.options, patterns, widest,
                           [&](size_t i, std::span<const match::Neighbour> found) {
                             request(i)->nearest.assign(found.begin(), found.end());
                           });
  };
  const auto own = std::make_shared<PatternRequest>(query);
  if (!task.runner().batcher.answer(task, table, query.options, own, pass)) return std::nullopt;
  return match::matches_among(task.call(), table, query, own->nearest);
}

// One input of a knn function, or a copy of it with its gaps filled.
class Side {
 public:
  Side(Task& task, InputId id, std::span<const Gap> gaps) : table_(&task.input<FeatureTable>(id)) {
    if (gaps.empty()) return;
    widened_ = table_->copy(task.call());
    for (const Gap& gap : gaps) gap.insert_into(task.call(), *widened_);
    table_ = widened_.get();
  }

  const FeatureTable& operator*() const { return *table_; }
  const FeatureTable* operator->() const { return table_; }

 private:
  const FeatureTable* table_;
  std::unique_ptr<FeatureTable> widened_;
};

class KnnSearch {
 public:
  KnnSearch(Task& task, const KnnProblem& asked)
      : task_(task),
        call_(task.call()),
        asked_(asked),
        table_(task, asked.table, asked.table_gaps),
        queries_(task, asked.queries, asked.query_gaps) {
    const size_t nominals = table_->cardinalities.size();
    require(asked.goal.k > 0 && suits(*table_, asked.options) && suits(*queries_, asked.options) &&
            asked.nominal_codes.size() == nominals && queries_->cardinalities.size() == nominals &&
            (nominals == 0 || match::info_of(asked.options.metric).is_mixed) &&
            (table_->count() == 0 || queries_->count() == 0 || table_->width == queries_->width));
    translate_codes();
    translate_ids();
  }

  const FeatureTable& table() const { return *table_; }

  // Returns work(problem, processors).
  template <class Work>
  auto compute(const Work& work) const {
    return task_.compute([&] {
      const match::Space space(call_, asked_.options, *table_, queries_->incomplete_rows > 0);
      match::Rows queries = queries_->rows();
      queries.codes = codes_.data();
      if (!ids_.empty()) queries.ids = ids_.data();
      Processors<match::Processor> processors = task_.device().match_processors();
      return work(match::Problem{space, table_->rows(), queries, asked_.goal, &*table_,
                                 asked_.checks_queries},
                  processors);
    });
  }

  QueryList query_list() const {
    const Buffer<int64_t>& ids = queries_->ids;
    QueryList list{Buffer<int64_t>(ids.size()), Buffer<match::RowNumber>(ids.size())};
    std::atomic<bool> is_sorted = true;
    call_.parallel_ranges(ids.size(), kMiB, [&](size_t begin, size_t end, unsigned) {
      std::copy(&ids[begin], ids.data() + end, &list.ids[begin]);
      std::iota(&list.order[begin], list.order.data() + end, begin);
      if (!std::is_sorted(&ids[begin > 0 ? begin - 1 : 0], ids.data() + end)) is_sorted = false;
    });
    if (!is_sorted) {
      parallel_sort(call_, std::span(list.order), [&](size_t left, size_t right) {
        return std::pair(ids[left], left) < std::pair(ids[right], right);
      });
    }
    return list;
  }

 private:
  void translate_codes() {
    const size_t nominals = table_->cardinalities.size();
    codes_.resize(queries_->codes.size());
    for (size_t i = 0; i < nominals; ++i) {
      const Buffer<Code>& known = asked_.nominal_codes[i];
      require(known.size() == queries_->cardinalities[i]);
      call_.parallel_ranges(queries_->count(), 65536, [&](size_t begin, size_t end, unsigned) {
        for (size_t at = begin * nominals + i; at < end * nominals; at += nominals) {
          const Code code = queries_->codes[at];
          codes_[at] = code == kNoCode ? kNoCode : std::min(known[code], table_->cardinalities[i]);
        }
      });
    }
  }

  void translate_ids() {
    if (asked_.id_codes.empty()) return;
    ids_.resize(queries_->count());
    call_.parallel_ranges(queries_->count(), 65536, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        const auto code = static_cast<size_t>(queries_->ids[i]);
        require(code < asked_.id_codes.size());
        ids_[i] = asked_.id_codes[code];
      }
    });
  }

  Task& task_;
  Call& call_;
  const KnnProblem& asked_;
  Side table_;
  Side queries_;
  Buffer<Code> codes_;
  Buffer<int64_t> ids_;
};

// Returns predict(call, problem, processors, weights).
template <class Result, class Predict>
Result predict_with(Task& task, const KnnProblem& asked, match::Weights weights,
                    const Predict& predict) {
  const KnnSearch search(task, asked);
  require(search.table().outcomes.size() == search.table().count());
  auto predictions = search.compute([&](const match::Problem& problem, auto& processors) {
    return predict(task.call(), problem, processors, weights);
  });
  return {search.query_list(), std::move(predictions)};
}

}  // namespace

match::Matches MatchPattern::run(Task& task) const {
  const auto& rows = task.input<FeatureTable>(table);
  require_searchable(rows, query);
  if (residency == match::Residency::kResident) {
    if (auto matches = search_with_others(task, rows, query)) return std::move(*matches);
  }
  return task.compute([&] {
    Processors<match::Processor> processors = task.device().match_processors();
    return match::find_nearest(task.call(), processors, rows, residency, query);
  });
}

FetchFeatures::Result FetchFeatures::run(Task& task) const {
  const auto& rows = task.input<FeatureTable>(table);
  Result result{Buffer<int64_t>(std::span(rows.ids)), Buffer<double>(rows.count() * rows.width)};
  for (size_t row = 0; row < rows.count(); ++row) {
    task.call().check();
    match::unpack_row(rows.rows(), row, result.numbers.data() + row * rows.width);
  }
  return result;
}

void AnticipateKnn::run(Task& task) const {
  const auto& rows = task.input<FeatureTable>(table);
  const match::Space space(options, rows.is_double);
  match::Rows asking = rows.rows();
  asking.count = queries;
  task.device().anticipate(
      match::estimate_cost(task.call(), {space, rows.rows(), asking, goal, &rows}));
}

KnnJoin::Result KnnJoin::run(Task& task) const {
  const KnnSearch search(task, problem);
  match::NeighbourLists lists = search.compute([&](const match::Problem& posed, auto& processors) {
    return match::find_neighbours(task.call(), posed, processors, limits_results);
  });
  // In place, since the result may be most of what the call holds.
  Buffer<match::Match> matches = std::move(lists.neighbours).recast<match::Match>();
  task.call().parallel_ranges(matches.size(), 8192, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      const auto neighbour = std::bit_cast<match::Neighbour>(matches[i]);
      matches[i].id = search.table().ids[neighbour.row];
    }
  });
  return {search.query_list(), std::move(lists.ends), std::move(matches)};
}

KnnClassify::Result KnnClassify::run(Task& task) const {
  return predict_with<Result>(task, problem, weights, match::classify);
}

KnnRegress::Result KnnRegress::run(Task& task) const {
  return predict_with<Result>(task, problem, weights, match::regress);
}

}  // namespace pgp::engine
