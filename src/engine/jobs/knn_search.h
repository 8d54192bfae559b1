// The two inputs of a KnnProblem, checked and brought into the same terms.
#pragma once

#include "engine/jobs/match_jobs.h"

namespace pgp::engine {

class KnnSearch {
 public:
  KnnSearch(Task& task, const KnnProblem& asked);

  const match::FeatureTable& table() const { return *table_; }
  const match::FeatureTable& queries() const { return *queries_; }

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

  QueryList query_list() const;

 private:
  // One input, or a copy of it with its gaps filled.
  class Side {
   public:
    Side(Task& task, InputId id, std::span<const Gap> gaps);

    const match::FeatureTable& operator*() const { return *table_; }
    const match::FeatureTable* operator->() const { return table_; }

   private:
    const match::FeatureTable* table_;
    std::unique_ptr<match::FeatureTable> widened_;
  };

  void translate_codes();
  void translate_ids();

  Task& task_;
  Call& call_;
  const KnnProblem& asked_;
  Side table_;
  Side queries_;
  Buffer<Code> codes_;
  Buffer<int64_t> ids_;
};

}  // namespace pgp::engine
