// Event logs, and the functions on them.
#pragma once

#include "core/episodes/episodes.h"
#include "engine/jobs/time_recoding.h"

namespace pgp::engine {

// Returns work(processors).
template <class Work>
auto compute_on_log(Task& task, const Work& work) {
  return task.compute([&] {
    Processors<episodes::Processor> processors = task.device().episode_processors();
    return work(processors);
  });
}

// Sequences and events are numbered in order of appearance, and records from the log's first on.
struct AppendEvents {
  void run(Task& task);

  Buffer<episodes::Record> records;
  Buffer<episodes::RoundedTime> rounded;
};

struct BuildLog {
  struct Result {
    Built log;
    size_t sequences = 0;
    bool has_merged_times = false;  // by rounding
  };

  Result run(Task& task);

  AppendEvents last;
  size_t sequences = 0;
  Buffer<Code> sequence_groups{};  // for each number, if some of them are one sequence
  size_t types = 0;
  Buffer<Code> event_codes{};
  TimeRecoding times{};
};

struct MineEpisodes {
  PatternList run(Task& task) const;

  InputId log = 0;
  episodes::MiningRequest request;
};

struct MineEpisodeRules {
  episodes::Rules run(Task& task) const;

  InputId log = 0;
  episodes::MiningRequest request;
  double min_confidence = 0;
};

struct CountEpisodes {
  Buffer<episodes::Tally> run(Task& task) const;

  InputId log = 0;
  episodes::Counting counting;
  PatternList episodes;
};

struct FindOccurrences {
  struct Result {
    Buffer<Code> sequences;  // for each occurrence
    // For each of its events, in the order of the episode.
    Buffer<episodes::Row> rows;
    Buffer<Time> times;
  };

  Result run(Task& task) const;

  InputId log = 0;
  episodes::Counting counting;
  Buffer<Code> episode;
};

}  // namespace pgp::engine
