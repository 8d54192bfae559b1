#include "engine/jobs/cache_jobs.h"

#include "core/memory/heap.h"

namespace pgp::engine {
namespace {

// The most rows to keep in `bytes`: a growing table holds a little more than it uses, and a search
// needs memory too.
size_t most_of(size_t bytes) { return bytes / 8 * 7; }

// If the reader that was waited for fails, its waiters race again; after that each reads itself.
constexpr int kMostWaits = 2;

}  // namespace

bool WouldKeep::run(Task& task) const {
  ResidentStore& store = task.runner().store;
  return store.has_key(key) || store.known_size(key).value_or(expected_bytes) <= task.cache_size();
}

bool EvictIfStale::run(Task& task) const {
  ResidentStore& store = task.runner().store;
  if (store.has(identity)) return true;
  store.forget(identity.key);
  return false;
}

Open::Result Open::run(Task& task) const {
  Runner& runner = task.runner();
  Call& call = task.call();
  Result result;
  for (int waits = 0;; ++waits) {
    if (const auto found = runner.store.find(task.session().id(), identity)) {
      // Another call may have had a higher memory_limit.
      const MemoryBudget& budget = *call.memory(Location::kHost);
      const size_t room = budget.limit() - std::min(budget.limit(), budget.used());
      if (found->bytes() > most_of(room)) return {};
      return {task.pin(found), found->metadata};
    }
    const std::optional<size_t> known = runner.store.known_size(identity.key);
    result.allowance =
        can_stream ? std::min(most_of(task.cache_size()), call.available_for(workspace::kKeptRows))
                   : task.cache_size();
    if (known.value_or(expected_bytes) > result.allowance) result.allowance = 0;
    if (result.allowance == 0 || identity.scope != Scope::kServer) break;
    if (auto claim = runner.claims.try_claim(identity, task.activity())) {
      // The last reader may have ended between the two looks.
      if (runner.store.has(identity)) continue;
      task.set_claim(std::move(claim));
      break;
    }
    if (waits >= kMostWaits) break;
    runner.claims.wait(call, identity, [] { return false; });
  }
  if (is_main) task.device().note_new_input();
  return result;
}

bool Keep::run(Task& task) {
  const Resident resident{task.pinned(input), std::make_shared<Blob>(std::move(metadata))};
  if (resident.bytes() > task.cache_size())
    return NoteSize{identity.key, resident.bytes()}.run(task);
  resident.metadata->share([&] { task.call().check(); });
  const auto kept =
      task.runner().store.keep(task.session().id(), identity, resident, std::move(origin));
  // If an equal entry was there already, it may have numbered its rows and values in another order,
  // so the call keeps its own.
  if (kept->input == resident.input) task.replace(input, {kept, kept->input.get()});
  task.set_claim(nullptr);
  return true;
}

bool NoteSize::run(Task& task) const {
  task.runner().store.note_size(key, bytes);
  task.set_claim(nullptr);
  return bytes <= task.cache_size();
}

bool Release::run(Session& session) const {
  Runner& runner = session.runner();
  runner.store.release(session.id());
  release_heap();
  if (runner.sessions <= 1 && runner.store.empty()) runner.gpus.release();
  return true;
}

}  // namespace pgp::engine
