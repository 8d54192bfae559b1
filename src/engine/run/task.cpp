#include "engine/run/task.h"

#include <algorithm>

namespace pgp::engine {

void WorkReport::add(const WorkReport& other) {
  used_gpu = used_gpu || other.used_gpu;
  for (const std::string& kernel : other.kernels) {
    if (std::ranges::count(kernels, kernel) == 0) kernels.push_back(kernel);
  }
  slices += other.slices;
}

WorkReport report_of(const Call& call) { return {call.used_gpu(), call.kernels(), call.slices()}; }

Task::Task(Session& session, Call& call, const TaskSettings& settings)
    : session_(session),
      call_(call),
      settings_(settings),
      ticket_(session.runner().admission, call, activity_,
              {session.id(), settings.attempt, settings.is_nested, settings.memory_limit}),
      device_(session.runner().gpu, call, settings.device) {
  for (const Place place : {Place::kHost, Place::kGpu}) call_.memory(place)->set_reserve(this);
}

Task::~Task() {
  if (draft_) draft_->close();
  for (const Place place : {Place::kHost, Place::kGpu}) call_.memory(place)->set_reserve(nullptr);
  draft_ = nullptr;
  inputs_.clear();
  call_.memory(Place::kHost)->refund_alone(borrowed_bytes_);
  runner().store.trim(session_.id(), cache_size());
}

void Task::begin() {
  if (settings_.attempt == 0) session_.count_call();
  runner().store.trim(session_.id(), cache_size());
  if (runner().is_shared) ticket_.wait_for_turn();
  device_.begin();
}

bool Task::give_up_one(Place place) {
  const std::lock_guard lock(inputs_mutex_);
  return std::ranges::any_of(inputs_,
                             [&](const auto& input) { return input->derived().drop_one(place); });
}

WorkReport Task::report() const {
  WorkReport report = report_of(call_);
  report.add(adopted_);
  return report;
}

void Task::adopt(const WorkReport& report) { adopted_.add(report); }

InputId Task::hold(std::shared_ptr<const Input> input) {
  const std::lock_guard lock(inputs_mutex_);
  inputs_.push_back(std::move(input));
  return inputs_.size() - 1;
}

InputId Task::hold(const std::shared_ptr<const Resident>& resident) {
  call_.memory(Place::kHost)->charge_alone(resident->bytes());
  borrowed_bytes_ += resident->bytes();
  return hold(std::shared_ptr<const Input>(resident, resident->input.get()));
}

void Task::replace(InputId id, std::shared_ptr<const Input> input) {
  require(id < inputs_.size());
  const std::lock_guard lock(inputs_mutex_);
  inputs_[id] = std::move(input);
}

const std::shared_ptr<const Input>& Task::held(InputId id) const {
  require(id < inputs_.size());
  return inputs_[id];
}

}  // namespace pgp::engine
