// How a resident input is found, and how it is shown.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace pgp::engine {

// SHA-256.
using Digest = std::array<uint8_t, 32>;

// A connection to PostgreSQL. Never 0.
using SessionId = uint64_t;
// The session of an entry that belongs to no connection: an index's copy.
inline constexpr SessionId kNoSession = 0;

// One execution of one place in a statement. Unique within a connection.
using SiteId = uint64_t;

// How long an entry can be of use. The digests alone keep everyone else from finding it.
enum class Scope : uint8_t {
  kServer,      // to any connection of this server
  kConnection,  // until this connection ends
  kStatement,   // until its site ends
};

// Two reads with equal keys and equal versions give the same input. An entry replaces one with the
// same key and another version.
struct ReadIdentity {
  // What is read: the database, the role, the layout, the query, its parameters and stable values.
  Digest key;
  // From what state: the catalog objects that the query depends on, and its tables' token.
  Digest version;
  Scope scope;
  SiteId site;  // 0 unless the scope is kStatement
};

// Where an input came from. The numbers are PostgreSQL's.
struct Origin {
  uint32_t database = 0;
  uint32_t role = 0;
  std::vector<uint32_t> relations;
  std::string source;  // the start of the table expression
  uint64_t rows = 0;
  // An index's file, or a database's folder, in the data directory. Whoever drops either may never
  // have loaded our library, so the engine looks for itself.
  std::string path{};
};

}  // namespace pgp::engine
