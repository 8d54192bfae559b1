// An engine in this process, reached through socket pairs.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <random>

#include "engine/client/link.h"
#include "engine/jobs/build_jobs.h"
#include "engine/jobs/cache_jobs.h"
#include "engine/jobs/episode_jobs.h"
#include "engine/jobs/index_jobs.h"
#include "engine/jobs/itemset_jobs.h"
#include "engine/jobs/match_jobs.h"
#include "engine/jobs/status_jobs.h"
#include "engine/server/server.h"
#include "support/test_call.h"

namespace pgp::engine {

inline Descriptor socket_to(Server& server) {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  server.serve(Descriptor(ends[0]));
  return Descriptor(ends[1]);
}

// One call.
class Client : Link::Listener {
 public:
  Client(Server& server, SessionId session, const TaskSettings& settings)
      : link_(socket_to(server)) {
    EXPECT_EQ(link_.greet(session), Verdict::kWelcome);
    link_.set_listener(this);
    link_.put(Begin{test::kTestSettings, settings});
  }

  template <class Job>
  ResultOf<Job> run(const Job& job) {
    link_.send(job);
    if constexpr (!std::is_void_v<ResultOf<Job>>) return link_.receive<Job>();
  }

  std::atomic<bool> is_cancelled = false;
  std::atomic<bool> has_heard_progress = false;
  Usage usage;

 private:
  void idle() override {
    if (is_cancelled) throw test::Cancelled();
  }
  void hear(const Progress& /*progress*/) override { has_heard_progress = true; }
  void hear(const Usage& heard) override { usage = heard; }

  Link link_;
};

inline TaskSettings settings_for(test::On device, size_t memory_limit = kGiB) {
  return {.device = {device == test::On::kGpu ? DeviceSetting::kGpu : DeviceSetting::kCpu},
          .cache_size = kGiB,
          .memory_limit = memory_limit};
}

// Row i has the id `first` + i, and that number in every column.
inline TablePointer ramp(size_t rows, uint32_t width, size_t first = 0) {
  auto table = std::make_shared<match::FeatureTable>();
  table->width = width;
  for (size_t id = first; id < first + rows; ++id) {
    std::fill_n(table->next_numbers<float>(), width, static_cast<float>(id));
    table->add_row(static_cast<int64_t>(id));
  }
  return table;
}

inline BuildFeatures build_of(TablePointer rows) { return {{.features = std::move(rows)}}; }
inline AppendColumns append_of(TablePointer rows) { return {{.features = std::move(rows)}}; }

inline match::PatternQuery nearest_to(double value, size_t width, size_t k) {
  return {{match::Metric::kL2}, {k}, Buffer<double>(width, value)};
}

inline const ReadIdentity kIndexName{{7}, {8}, Scope::kServer, 0};

// Page `page` of an index of such rows, with one key each. A row's handle and key are its number.
inline ReplaceIndexPages index_page(InputId copy, uint32_t page, uint32_t rows, uint32_t width) {
  ReplaceIndexPages job{copy, {}};
  job.rows.pages.push_back({page, rows, 1});
  const TablePointer table = ramp(rows, width, size_t{page} * rows);
  job.rows.numbers.append(table->values());
  job.rows.kinds.assign(rows, index::PageRows::Kind::kNumbers);
  job.rows.keys.append(table->ids);
  for (const int64_t id : table->ids) job.rows.handles.push_back(id);
  return job;
}

inline MakeIndexCopy index_copy(uint32_t width) {
  return {
      kIndexName, {}, {.width = width, .keys = 1}, 1, Buffer<std::byte>(ramp(3, width)->values())};
}

inline EndIndexUpdate index_update_to(InputId copy, index::PageVersion version, uint64_t update) {
  return {copy, update, version, Buffer<index::PageVersion>(kIndexBranches, version), 1000};
}

// Among the rows from number `first` on.
inline SearchIndex index_search(index::PageVersion version, double value, size_t width,
                                index::Key first = 0) {
  SearchIndex job{kIndexName, version, {}, {Buffer<double>(width, value), {}, {}, 8}};
  std::array<index::KeyRange, 1> range{{{first, INT64_MAX}}};
  job.query.filter.add(0, range);
  return job;
}

template <class T>
Buffer<T> first_numbers(size_t count) {
  Buffer<T> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

inline BuildBaskets random_baskets(size_t count, size_t items, unsigned seed) {
  std::mt19937 random(seed);
  BuildBaskets job{{}, count, {}, items, first_numbers<Code>(items)};
  for (uint32_t basket = 0; basket < count; ++basket) {
    job.last.runs.push_back({basket, 6});
    for (int i = 0; i < 6; ++i) job.last.items.push_back(random() % items);
  }
  return job;
}

inline BuildLog random_log(size_t rows, size_t types, unsigned seed) {
  std::mt19937 random(seed);
  BuildLog job{{}, 1, {}, types, first_numbers<Code>(types)};
  for (size_t row = 0; row < rows; ++row) {
    job.last.times.push_back(static_cast<int64_t>(row));
    job.last.items.push_back(random() % types);
  }
  job.last.runs.push_back({0, static_cast<uint32_t>(rows)});
  return job;
}

inline episodes::MiningRequest episodes_within(uint64_t span, uint64_t min_count) {
  return {{{span}}, {{}, min_count}, {}, true, {}, {}};
}

}  // namespace pgp::engine
