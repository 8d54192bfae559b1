// The functions on event logs: episodes, their rules, and sequential patterns.
#pragma once

#include "core/episodes/episodes.h"
#include "core/episodes/funnel.h"
#include "core/episodes/rule_measures.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

// Returns work(processors).
template <class Work>
auto compute_on_log(Task& task, const Work& work) {
  return task.compute([&] {
    Processors<episodes::Processor> processors = task.device().episode_processors();
    return work(processors);
  });
}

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

struct FollowFunnel {
  struct Result {
    Buffer<episodes::Journey> journeys;
    Buffer<Time> times;  // of the items reached, for one journey after the other
  };

  Result run(Task& task) const;

  InputId log = 0;
  episodes::FunnelRequest request;
};

struct MineSequences {
  PatternList run(Task& task) const;

  InputId log = 0;
  episodes::SequenceRequest request;
};

struct MeasureEpisodeRules {
  Buffer<episodes::RuleMeasures> run(Task& task) const;

  InputId log = 0;
  episodes::Counting counting;
  episodes::TimeAxis axis = episodes::TimeAxis::kDiscrete;
  PatternList rules;
};

}  // namespace pgp::engine
