#include "engine/run/task.h"

#include <algorithm>

namespace pgp::engine {

Task::Task(Session& session, Call& call, const TaskSettings& settings)
    : session_(session),
      call_(call),
      settings_(settings),
      ticket_(session.runner().admission, call, activity_,
              {session.id(), settings.retries, settings.waits_for_turn}),
      device_(session.runner().gpus, call, settings.device) {
  for (const Location location : {Location::kHost, Location::kGpu})
    call_.memory(location)->set_evictor(this);
}

Task::~Task() {
  if (builder_) builder_->close();
  for (const Location location : {Location::kHost, Location::kGpu})
    call_.memory(location)->set_evictor(nullptr);
  builder_ = nullptr;
  inputs_.clear();
  call_.memory(Location::kHost)->refund_alone(borrowed_bytes_);
  runner().store.trim(session_.id(), cache_size());
  // A limit may have fallen while the call pinned its inputs.
  for (const Location location : {Location::kHost, Location::kGpu}) {
    runner().resources.memory(location).shrink_to_limit();
  }
}

void Task::begin() {
  if (settings_.retries == 0) session_.count_call();
  runner().store.trim(session_.id(), cache_size());
  ticket_.wait_for_turn();
  device_.begin();
}

bool Task::evict_one(Location location, Demand /*demand*/) {
  const std::lock_guard lock(inputs_mutex_);
  return std::ranges::any_of(
      inputs_, [&](const auto& input) { return input->derived().evict_one(location); });
}

WorkReport Task::report() const {
  WorkReport report = WorkReport::of(call_);
  report.add(adopted_);
  return report;
}

void Task::adopt(const WorkReport& report) { adopted_.add(report); }

InputId Task::pin(std::shared_ptr<const Input> input) {
  const std::lock_guard lock(inputs_mutex_);
  inputs_.push_back(std::move(input));
  return inputs_.size() - 1;
}

InputId Task::pin(const std::shared_ptr<const Resident>& resident) {
  call_.memory(Location::kHost)->charge_alone(resident->bytes());
  borrowed_bytes_ += resident->bytes();
  return pin(std::shared_ptr<const Input>(resident, resident->input.get()));
}

void Task::replace(InputId id, std::shared_ptr<const Input> input) {
  require(id < inputs_.size());
  const std::lock_guard lock(inputs_mutex_);
  inputs_[id] = std::move(input);
}

const std::shared_ptr<const Input>& Task::pinned(InputId id) const {
  require(id < inputs_.size());
  return inputs_[id];
}

}  // namespace pgp::engine
