// Sequential patterns and given rules, in an event log of episode_jobs.h.
#pragma once

#include "core/episodes/episodes.h"
#include "core/episodes/rule_measures.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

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
