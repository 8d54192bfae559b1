#include "engine/jobs/knn_search.h"

#include <atomic>
#include <numeric>

#include "core/exec/sort.h"

namespace pgp::engine {

KnnSearch::Side::Side(Task& task, InputId id, std::span<const Gap> gaps)
    : table_(&task.input<match::FeatureTable>(id)) {
  if (gaps.empty()) return;
  widened_ = table_->copy(task.call());
  for (const Gap& gap : gaps) gap.insert_into(task.call(), *widened_);
  table_ = widened_.get();
}

KnnSearch::KnnSearch(Task& task, const KnnProblem& asked)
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

QueryList KnnSearch::query_list() const {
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

void KnnSearch::translate_codes() {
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

void KnnSearch::translate_ids() {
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

}  // namespace pgp::engine
