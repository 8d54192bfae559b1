#include "engine/jobs/feed.h"

namespace pgp::engine {

void Feed::prepare(size_t columns, size_t allowance) {
  require(!was_opened() && columns <= kLongestPlainList);
  columns_ = columns;
  allowance_ = std::max<size_t>(allowance, 1);
}

bool Feed::add_to_lane(const FeedHead& head, FunctionRef<size_t(Lane&)> append) {
  constexpr uint32_t kMostWorkers = 1024;
  // A place has to fit a Code.
  constexpr size_t kMostValues = size_t{1} << 30;
  require(head.worker <= kMostWorkers && head.new_values.size() == columns_);
  const std::shared_lock adding(adding_);
  if (is_closed_ || is_spoiled_) return false;
  const BudgetScope charged(budget);
  std::unique_lock finding(lanes_mutex_);
  Lane& lane = lanes_[head.worker];
  finding.unlock();
  const std::lock_guard lock(lane.mutex);
  try {
    size_t bytes = append(lane);
    bool has_places = true;
    lane.values.resize(columns_);
    for (size_t i = 0; i < columns_; ++i) {
      lane.values[i].words.append(head.new_values[i].words);
      lane.values[i].images.append(head.new_values[i].images);
      bytes += head.new_values[i].bytes();
      has_places = has_places && lane.values[i].words.size() < kMostValues;
    }
    lane.count += head.rows;
    return (bytes_ += bytes) < allowance_ && has_places;
  } catch (...) {
    spoil();
    throw;
  }
}

void Feed::close() {
  const std::lock_guard lock(adding_);
  is_closed_ = true;
}

CloseFeed::Result Feed::close_and_list(Call& call) {
  close();
  CloseFeed::Result result{0, std::vector<FedValues>(columns_)};
  if (is_spoiled_) return result;
  for (auto& [worker, lane] : lanes_) {
    result.rows += lane.count;
    for (size_t i = 0; i < lane.values.size(); ++i) {
      lane.value_counts.push_back(lane.values[i].words.size());
      move_or_append(call, result.values[i].words, lane.values[i].words);
      move_or_append(call, result.values[i].images, lane.values[i].images);
    }
    lane.values.clear();
  }
  return result;
}

void Feed::number(Call& call, std::span<const Buffer<Code>> numbers) {
  close();
  require(was_opened() && !is_spoiled_ && numbers.size() == columns_);
  std::vector<std::span<const Code>> left(numbers.begin(), numbers.end());
  std::vector<Lane*> lanes;
  for (auto& [worker, lane] : lanes_) {
    require(lane.value_counts.size() == columns_);
    lane.numbers.clear();
    for (size_t i = 0; i < columns_; ++i) {
      require(lane.value_counts[i] <= left[i].size());
      lane.numbers.emplace_back(left[i].first(lane.value_counts[i]));
      left[i] = left[i].subspan(lane.value_counts[i]);
    }
    lanes.push_back(&lane);
  }
  take_in(call, lanes, numbers);
  lanes_.clear();
}

CloseFeed::Result CloseFeed::run(Task& task) const {
  return task.held_draft<Feed>()->close_and_list(task.call());
}

void NumberFeed::run(Task& task) const { task.held_draft<Feed>()->number(task.call(), numbers); }

}  // namespace pgp::engine
