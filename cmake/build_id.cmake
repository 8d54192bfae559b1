# Writes OUTPUT, which defines kBuildId of src/engine/jobs/messages.h. Runs in the source folder.
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} src/* cuda/*)
foreach(source IN LISTS sources)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 id "${hashes}")
string(REGEX REPLACE "(..)" "0x\\1," bytes ${id})
file(WRITE ${OUTPUT} "#include \"engine/jobs/messages.h\"
const std::array<uint8_t, 32> pgp::engine::kBuildId{${bytes}};\n")
