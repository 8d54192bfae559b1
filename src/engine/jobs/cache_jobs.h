// Finding, keeping and dropping resident inputs.
#pragma once

#include <optional>

#include "engine/jobs/job.h"

namespace pgp::engine {

// Whether an input of this key and size would be found or kept, so that computing its version is
// worth the cost.
struct WouldKeep {
  bool run(Task& task) const;

  Digest key{};
  size_t expected_bytes = 0;
};

// The next two jobs are for a call that an index could answer. Such a call reads nothing, and so
// would never replace an entry of another version. EvictIfStale drops that entry, and returns
// whether there is one of this version.
struct HasKey {
  bool run(Task& task) const { return task.runner().store.has_key(key); }

  Digest key{};
};

struct EvictIfStale {
  bool run(Task& task) const;

  ReadIdentity identity{};
};

// Finds an input, or else begins its read. May wait for another connection that is reading the same
// input.
struct Open {
  struct Result {
    std::optional<InputId> input;
    std::shared_ptr<Blob> metadata;
    size_t allowance = 0;  // the largest input that would be kept
  };

  Result run(Task& task) const;

  ReadIdentity identity{};
  size_t expected_bytes = 0;  // 0 if there is no guess
  bool can_stream = false;    // the call can do without all rows at once
  bool is_main = false;       // the input that is searched or mined
};

// Takes the place of Open for a main input that has no identity, and spares it the round trip.
struct NoteNewInput {
  void run(Task& task) const { task.device().note_new_input(); }
};

// One of the next two jobs ends a read that has a key. Each returns whether the input fits the
// cache.
struct Keep {
  bool run(Task& task);

  InputId input = 0;
  ReadIdentity identity{};
  Origin origin;
  Buffer<std::byte> metadata;
};

struct NoteSize {
  bool run(Task& task) const;

  Digest key{};
  size_t bytes = 0;
};

struct EndSite {
  void run(Session& session) const { session.runner().store.end_site(session.id(), site); }

  SiteId site = 0;
};

struct DropRelation {
  void run(Session& session) const { session.runner().store.drop_relation(database, relation); }

  uint32_t database = 0;
  uint32_t relation = 0;
};

// pg_patterns_release(). Has a result only so that the backend can wait for it.
struct Release {
  bool run(Session& session) const;
};

}  // namespace pgp::engine
