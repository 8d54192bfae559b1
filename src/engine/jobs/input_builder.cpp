#include "engine/jobs/input_builder.h"

#include <array>
#include <bit>

#include "core/base/bytes.h"
#include "core/exec/fresh_memory.h"

namespace pgp::engine {
namespace {

using episodes::RoundedTime;

constexpr size_t kGrain = 1 << 16;
constexpr uint64_t kListedRest = TimeRecoding::kListedRest;

// `call` is null for a worker's slice, which is copied since its memory belongs to another budget.
void append_entries(Call* call, Columns& to, Columns& slice) {
  const auto append = [&]<class T>(Buffer<T>& column, Buffer<T>& more) {
    call != nullptr ? move_or_append(*call, column, more) : column.append(more);
  };
  for (RoundedTime& rest : slice.rests) rest.record += to.times.size();
  require(slice.times_in_millionths <= slice.times.size());
  if (slice.times_in_millionths > 0) {
    to.times_in_millionths = to.times.size() + slice.times_in_millionths;
  }
  // Joining the run that the slice has cut leaves a table in order with one run for each key.
  if (slice.joins_runs && !to.runs.empty() && !slice.runs.empty() &&
      to.runs.back().basket == slice.runs[0].basket &&
      to.runs.back().items < UINT32_MAX - slice.runs[0].items) {
    slice.runs[0].items += to.runs.back().items;
    to.runs.pop_back();
  }
  append(to.runs, slice.runs);
  append(to.items, slice.items);
  append(to.times, slice.times);
  append(to.tiebreaks, slice.tiebreaks);
  append(to.numbers, slice.numbers);
  append(to.rests, slice.rests);
}

void count_in_units(Call& call, Columns& columns) {
  call.parallel_ranges(columns.times_in_millionths, kGrain,
                       [&](size_t begin, size_t end, unsigned) {
                         for (size_t i = begin; i < end; ++i) columns.times[i] /= 1'000'000;
                       });
}

void require_consistent(const ValueImages& values) {
  require(std::ranges::is_sorted(values.ends) &&
          (values.ends.empty() ? 0 : values.ends.back()) == values.bytes.size());
}

// Several lists of values, end to end.
struct JoinedLists {
  void add(const ValueImages& list) {
    lists.push_back(&list);
    begins.push_back(size() + list.size());
  }
  size_t size() const { return begins.back(); }
  std::string_view operator[](size_t index) const {
    const size_t list = std::ranges::upper_bound(begins, index) - begins.begin() - 1;
    return (*lists[list])[index - begins[list]];
  }

  std::vector<const ValueImages*> lists;
  std::vector<size_t> begins{0};  // of each list, and then the end
};

// Where the search for a value begins in a hash table of an odd size, and how it goes on.
struct Probe {
  Probe() = default;
  Probe(std::string_view value, size_t slots) : image(value) {
    uint64_t word = 0;
    if (image.size() == sizeof(word)) {
      // Ids mostly count up, so sixteen neighbours share a hash and lie side by side in the cache.
      std::memcpy(&word, image.data(), sizeof(word));
      step = 16;
      hash = hash_word(word / step);
    } else {
      hash = hash_bytes(image);
    }
    slot = static_cast<size_t>(__uint128_t{hash} * (slots - 16) >> 64) + word % 16;
  }

  std::string_view image;
  uint64_t hash = 0;
  size_t slot = 0;
  size_t step = 1;
};

// For each value, the index of the one that stands for all with its bytes. Threads claim the slots
// of one hash table. The first list goes first, so that its values stand for themselves.
Buffer<Code> find_representatives(Call& call, const JoinedLists& values) {
  Buffer<Code> slots((values.size() + values.size() / 2 + 16) | 1);
  call.parallel_ranges(slots.size(), kHugePage / sizeof(Code), [&](size_t begin, size_t end, auto) {
    std::fill(&slots[begin], slots.data() + end, kNoCode);
  });
  // A slot has an index, and bits of the hash above it, which spare most looks at other values.
  const auto index_mask = static_cast<Code>(std::bit_ceil(values.size() + 1) - 1);
  const auto claim = [&](Code index, const Probe& probe) {
    const Code tag = static_cast<Code>(probe.hash) & ~index_mask;
    for (size_t slot = probe.slot;; slot += probe.step) {
      if (slot >= slots.size()) slot -= slots.size();
      const std::atomic_ref holder(slots[slot]);
      Code other = holder.load(std::memory_order_relaxed);
      if (other == kNoCode && holder.compare_exchange_strong(other, tag | index)) return index;
      other ^= tag;
      if (other <= index_mask && same_bytes(values[other], probe.image)) return other;
    }
  };
  Buffer<Code> found(values.size());
  touch_on_threads(call, std::span(found));
  const auto claim_all = [&](size_t first, size_t last) {
    call.parallel_ranges(last - first, kGrain / 4, [&](size_t begin, size_t end, unsigned) {
      // Hashing a batch first lets its cache misses overlap.
      std::array<Probe, 32> batch;
      for (size_t done = first + begin; done < first + end; done += batch.size()) {
        const size_t count = std::min(batch.size(), first + end - done);
        for (size_t i = 0; i < count; ++i) {
          batch[i] = {values[done + i], slots.size()};
          __builtin_prefetch(&slots[batch[i].slot]);
        }
        for (size_t i = 0; i < count; ++i) found[done + i] = claim(done + i, batch[i]);
        call.check();
      }
    });
  };
  claim_all(0, values.begins[1]);
  claim_all(values.begins[1], values.size());
  return found;
}

// Numbers the distinct values in order, and calls take_new(index) for each that the first list
// lacks.
template <class TakeNew>
Buffer<Code> number_values(Call& call, const JoinedLists& values, const TakeNew& take_new) {
  require(values.size() < kNoCode);
  const Buffer<Code> representatives = find_representatives(call, values);
  Buffer<Code> numbers(values.size());
  touch_on_threads(call, std::span(numbers));
  for (size_t i = 0, next = 0; i < values.size(); ++i) {
    if (i % 4096 == 0) call.check();
    if (representatives[i] != i) continue;
    numbers[i] = next++;
    if (i >= values.begins[1]) take_new(i);
  }
  call.parallel_ranges(values.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      if (representatives[i] != i) numbers[i] = numbers[representatives[i]];
    }
  });
  return numbers;
}

}  // namespace

void InputBuilder::append(Task& task, Columns& slice) {
  if (!slice.features) return append_entries(&task.call(), own_, slice);
  if (features.keeps(*slice.features)) {
    features.append(slice.features, true);
  } else {
    features.stream->search_for_leader(task, *slice.features);
  }
}

void InputBuilder::open_feed(const Call& call, const OpenFeed& feed) {
  require(allowance_ == 0 && feed.lists <= kLongestPlainList);
  lists_ = feed.lists;
  allowance_ = 1 + (feed.expected_feature_rows ? features.expect(call, *feed.expected_feature_rows)
                                               : call.available_for(workspace::kRowsInLanes));
}

bool InputBuilder::feed(Runner& runner, FeedColumns& fed) {
  constexpr uint32_t kMostWorkers = 1024;
  // The values of all lists together must be numbered by a Code.
  constexpr size_t kMostValues = size_t{1} << 30;
  require(fed.worker <= kMostWorkers && fed.new_values.size() == lists_);
  const std::shared_lock adding(adding_);
  if (is_closed_ || has_lost_rows_ || features.has_lost_rows()) return false;
  const BudgetScope charged(budget_);
  std::unique_lock finding(lanes_mutex_);
  Lane& lane = lanes_[fed.worker];
  finding.unlock();
  const std::lock_guard lock(lane.mutex);
  try {
    return (fed_bytes_ += add_to_lane(runner, lane, fed)) < allowance_ && fed_values_ < kMostValues;
  } catch (...) {
    has_lost_rows_ = true;
    throw;
  }
}

// Returns the bytes that the builder now holds more.
size_t InputBuilder::add_to_lane(Runner& runner, Lane& lane, FeedColumns& fed) {
  Columns& slice = fed.slice;
  size_t bytes = slice.runs.bytes() + slice.items.bytes() + slice.times.bytes() +
                 slice.tiebreaks.bytes() + slice.numbers.bytes() + slice.rests.bytes();
  if (!slice.features) {
    append_entries(nullptr, lane.columns, slice);
  } else if (features.keeps(*slice.features)) {
    lane.feature_rows.push_back(features.append(slice.features, false));
    bytes = slice.features->used_bytes();
  } else {
    bytes = features.stream->search_for_worker(runner, *slice.features);
  }
  lane.values.resize(lists_);
  for (size_t list = 0; list < lists_; ++list) {
    ValueImages& values = lane.values[list];
    ValueImages& more = fed.new_values[list];
    require_consistent(more);
    for (size_t& end : more.ends) end += values.bytes.size();
    values.bytes.append(more.bytes);
    values.ends.append(more.ends);
    bytes += more.bytes.size() + more.size() * sizeof(size_t);
    fed_values_ += more.size();
  }
  lane.rows += fed.rows;
  return bytes;
}

void InputBuilder::close() {
  const std::lock_guard lock(adding_);
  is_closed_ = true;
}

CloseFeed::Result InputBuilder::close_feed(Call& call, const CloseFeed& job) {
  close();
  const std::span known_values(job.known_values);
  require(known_values.size() == lists_ && numbers_.empty());
  CloseFeed::Result result{0, std::vector<ValueImages>(lists_)};
  if (has_lost_rows_ || features.has_lost_rows()) return result;
  for (const auto& [worker, lane] : lanes_) result.rows += lane.rows;
  for (size_t list = 0; list < lists_; ++list) {
    require_consistent(known_values[list]);
    JoinedLists values;
    values.add(known_values[list]);
    for (const auto& [worker, lane] : lanes_) values.add(lane.values[list]);
    const auto take_new = [&](size_t index) {
      if (list == kKeyList && !job.lists_keys) {
        ++result.unlisted_keys;
      } else {
        result.new_values[list].push_back(values[index]);
      }
    };
    std::span<const Code> numbers = numbers_.emplace_back(number_values(call, values, take_new));
    numbers = numbers.subspan(known_values[list].size());
    for (auto& [worker, lane] : lanes_) {
      lane.numbers.push_back(numbers.first(std::exchange(lane.values[list], {}).size()));
      numbers = numbers.subspan(lane.numbers.back().size());
    }
  }
  return result;
}

// Moves one column of every lane behind the leader's, as convert(element, lane).
template <class T, class Convert>
void InputBuilder::gather(Call& call, Buffer<T> Columns::*column, const Convert& convert) {
  struct Chunk {
    std::span<const T> from;
    const Lane* lane;
    size_t position;
  };
  Buffer<Chunk> chunks;
  Buffer<T>& to = own_.*column;
  const size_t before = to.size();
  size_t total = before;
  for (const auto& [worker, lane] : lanes_) {
    for (std::span<const T> left = lane.columns.*column; !left.empty();
         left = left.subspan(chunks.back().from.size())) {
      chunks.push_back({left.first(std::min(left.size(), kGrain)), &lane, total});
      total += chunks.back().from.size();
    }
  }
  to.resize(total);
  touch_on_threads(call, std::span(to).subspan(before));
  call.parallel_for(chunks.size(), [&](size_t index, unsigned) {
    const Chunk chunk = chunks[index];
    std::ranges::transform(chunk.from, &to[chunk.position],
                           [&](const T& element) { return convert(element, *chunk.lane); });
  });
  for (auto& [worker, lane] : lanes_) lane.columns.*column = {};
}

void InputBuilder::gather_entries(Call& call) {
  size_t entries = own_.times.size();
  for (auto& [worker, lane] : lanes_) {
    lane.first_entry = std::exchange(entries, entries + lane.columns.times.size());
  }
  const auto as_it_is = [](auto element, const Lane&) { return element; };
  gather(call, &Columns::runs, [](Run run, const Lane& lane) {
    return Run{lane.number(kKeyList, run.basket), run.items};
  });
  gather(call, &Columns::items,
         [](Code item, const Lane& lane) { return lane.number(kItemList, item); });
  gather(call, &Columns::times, as_it_is);
  gather(call, &Columns::tiebreaks, as_it_is);
  gather(call, &Columns::numbers, as_it_is);
  gather(call, &Columns::rests, [](RoundedTime time, const Lane& lane) {
    if (time.rest >= kListedRest) {
      time.rest = kListedRest + lane.number(kOtherList, time.rest - kListedRest);
    }
    return RoundedTime{lane.first_entry + time.record, time.rest};
  });
}

void InputBuilder::number_features(Call& call, match::FeatureTable& table) const {
  const size_t nominals = table.cardinalities.size();
  for (const auto& entry : lanes_) {
    const Lane& lane = entry.second;
    if (std::ranges::all_of(lane.numbers, [](auto numbers) { return numbers.empty(); })) continue;
    require(table.id_images.empty() || lane.numbers[kKeyList].empty());
    call.parallel_for(lane.feature_rows.size(), [&](size_t index, unsigned) {
      for (size_t row = lane.feature_rows[index].begin; row < lane.feature_rows[index].end; ++row) {
        table.ids[row] = lane.number(kKeyList, table.ids[row]);
        if (!table.outcomes.empty())
          table.outcomes[row] = lane.number(kItemList, table.outcomes[row]);
        for (size_t i = 0; i < nominals; ++i) {
          Code& code = table.codes[row * nominals + i];
          code = lane.number(kOtherList + i, code);
        }
      }
    });
  }
}

Columns InputBuilder::take(Task& task, Columns& last, const TimeRecoding& times) {
  Call& call = task.call();
  const auto builder = task.take_builder<InputBuilder>();
  require(!builder->has_lost_rows_);
  Columns& all = builder->own_;
  if (last.features) {
    require(last.features->is_consistent());
    builder->features.append(last.features, true);
    all.features = builder->features.take();
    if (all.features) builder->number_features(call, *all.features);
    return std::move(all);
  }
  append_entries(&call, all, last);
  if (times.counts_units) {
    count_in_units(call, all);
    for (auto& [worker, lane] : builder->lanes_) count_in_units(call, lane.columns);
  }
  if (!builder->lanes_.empty()) builder->gather_entries(call);
  for_each_chunk(call, std::span(all.rests), [&](std::span<RoundedTime> rests) {
    for (RoundedTime& time : rests) {
      require(time.record < all.times.size());
      if (time.rest < kListedRest) continue;
      time.rest = kListedRest + code_of(times.rest_codes, time.rest - kListedRest);
    }
  });
  return std::move(all);
}

void AppendColumns::run(Task& task) { task.builder<InputBuilder>()->append(task, slice); }

uint64_t OpenFeed::run(Task& task) const {
  const auto builder = task.builder<InputBuilder>();
  builder->open_feed(task.call(), *this);
  return task.runner().builders.add(builder);
}

bool FeedColumns::run(Session& session) {
  const auto builder =
      std::static_pointer_cast<InputBuilder>(session.runner().builders.find(ticket));
  return builder && builder->feed(session.runner(), *this);
}

CloseFeed::Result CloseFeed::run(Task& task) const {
  return task.builder<InputBuilder>()->close_feed(task.call(), *this);
}

}  // namespace pgp::engine
