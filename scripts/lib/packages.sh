# shellcheck shell=bash
# Finds what a task lacks. On Debian and Ubuntu it installs that; elsewhere it lists it.

PG_CONFIG=${PG_CONFIG:-pg_config}
missing=()

has_command() { command -v "$1" >/dev/null; }
has_header() { has_command c++ && c++ -E -x c++ - <<<"#include <$1>" >/dev/null 2>&1; }
has_pg_file() { [[ -e $("$PG_CONFIG" "$1" 2>/dev/null)/$2 ]]; }

# want PACKAGE CHECK...: notes the package unless the check succeeds.
want() { "${@:2}" || missing+=("$1"); }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

can_install() { has_command apt-get && { ((EUID == 0)) || has_command sudo; }; }

update_package_lists() {
  [[ ${lists_updated:-} ]] || as_root apt-get update -qq
  lists_updated=1
}

# Like want, for what the tests can do without.
want_if_offered() {
  if ! "${@:2}" && can_install; then
    update_package_lists
    ! apt-cache show "$1" >/dev/null 2>&1 || missing+=("$1")
  fi
}

install_missing() {
  ((${#missing[@]} > 0)) || return 0
  if can_install; then
    echo "Installing missing packages: ${missing[*]}"
    update_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    missing=()
    hash -r
  else
    echo "Please install these packages (Debian's names) and try again: ${missing[*]}" >&2
    exit 1
  fi
}

# apt-get on the lists in ./sources, as if nothing were installed. It writes only to this folder.
private_apt() {
  mkdir -p lists/partial archives/partial
  apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$PWD/sources" \
    -o "Dir::State::Lists=$PWD/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD" \
    -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)" "$@"
}

# The major version of PG_CONFIG's PostgreSQL, or else the one that the system would install.
pg_major() {
  if ! "$PG_CONFIG" --version 2>/dev/null | grep -Eo '[0-9]+' | sed -n 1p | grep .; then
    ! can_install || update_package_lists >&2
    apt-cache depends postgresql 2>/dev/null | grep -Eom1 '[0-9]+$' || echo 15
  fi
}

want_build_tools() {
  PG_MAJOR=$(pg_major)
  if ((PG_MAJOR < 15)); then
    echo "pg_patterns needs PostgreSQL 15 or later, not $PG_MAJOR. Install one and set PG_CONFIG." >&2
    exit 1
  fi
  want g++ has_command c++
  want make has_command make
  want cmake has_command cmake
  want libhwy-dev has_header hwy/detect_targets.h
  want "postgresql-$PG_MAJOR" has_pg_file --bindir initdb
  want "postgresql-server-dev-$PG_MAJOR" has_pg_file --includedir-server postgres.h
}

# Prints the first Python that can import the given modules.
python_with() {
  local python
  for python in ${PYTHON:-python3 /usr/bin/python3}; do
    if "$python" -c "import $1" 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  return 1
}

# want_python MODULE...: Debian's python3-MODULE for each, unless one Python has them all.
want_python() {
  local IFS=,
  local modules="$*"
  unset IFS
  python_with "$modules" >/dev/null || missing+=("${@/#/python3-}")
}

# The GPUs at hand are enough for a trial. Without any, one architecture shows that the code compiles.
if [[ ! ${CUDA_ARCHS:-} ]]; then
  CUDA_ARCHS=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    tr -d . | grep -Ex '[0-9]+' | sort -u | xargs) || true
  export CUDA_ARCHS=${CUDA_ARCHS:-90}
fi

build() { make -s -j"${JOBS:-$(nproc)}" "$@"; }
build_extension() { build all; }
