# shellcheck shell=bash
# Functions that the quick-start, test and CI scripts share. Source it from the top of the checkout.

apt_options=(--no-install-recommends -o APT::Get::AutomaticRemove=false)

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# installed PATTERN...: prints the installed packages that match.
installed() {
  # shellcheck disable=SC2016  # dpkg-query expands them.
  { dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true; } | sed -n 's/^installed //p'
}

# The versions of LLVM's OpenMP runtime exclude each other, so the one that is there is the one to use.
openmp_version() {
  if [[ $(installed 'libomp-*-dev' 'libomp5-*') =~ -([0-9]+) ]]; then echo "${BASH_REMATCH[1]}"; else echo 19; fi
}

# is_served ENTRY: whether this machine has one of the alternatives of an entry of cli/setup/packages.txt.
is_served() {
  local name names
  IFS='|' read -ra names <<<"${1%\?}"
  for name in "${names[@]}"; do
    if [[ $name == @* ]]; then
      command -v "${name#@}" >/dev/null && return 0
    else
      [[ -n $(installed "$name") ]] && return 0
    fi
  done
  return 1
}

# missing_entries GROUP...: prints the entries that are not served, those that are required first.
missing_entries() {
  local group line entries entry openmp required=() optional=()
  openmp=$(openmp_version)
  while read -r group line; do
    [[ " $* " == *" ${group:-#} "* ]] || continue
    read -ra entries <<<"${line//OPENMP/$openmp}"
    for entry in "${entries[@]}"; do
      is_served "$entry" && continue
      if [[ $entry == *\? ]]; then optional+=("$entry"); else required+=("$entry"); fi
    done
  done <cli/setup/packages.txt
  printf '%s\n' "${required[@]}" "${optional[@]}" | awk 'NF && !seen[$0]++'
}

# candidates ENTRY: prints those of its alternatives that apt can fetch.
candidates() {
  local name names
  IFS='|' read -ra names <<<"${1%\?}"
  for name in "${names[@]}"; do
    [[ $name == @* || $name == *\[* ]] && continue
    if [[ $(LC_ALL=C apt-cache policy "$name") =~ Candidate:\ [0-9] ]]; then echo "$name"; fi
  done
}

simulate_install() { LC_ALL=C apt-get install --simulate "${apt_options[@]}" "$@" 2>&1; }

# obstacle PACKAGE...: prints why these cannot be installed beside all that is there; nothing if they can.
obstacle() {
  local plan removed
  if ! plan=$(simulate_install "$@"); then
    echo "apt-get refuses it (${plan##*$'\n'})"
    return
  fi
  removed=$(sed -nE 's/^(Remv|Purg) ([^ ]+).*/\2/p' <<<"$plan")
  [[ -z $removed ]] || echo "it would remove ${removed//$'\n'/ }"
}

# choose_packages all|harmless ENTRY...: prints a package for each entry, and fails if a required one has none.
# `harmless` passes over those that meet an obstacle, which takes a simulation for each.
choose_packages() {
  local which=$1 entry name why chosen=()
  for entry in "${@:2}"; do
    why="no package provides it on this machine"
    for name in $(candidates "$entry"); do
      why=
      [[ $which == all ]] || why=$(obstacle "${chosen[@]}" "$name")
      [[ -n $why ]] && continue
      chosen+=("$name")
      continue 2
    done
    if [[ $entry != *\? ]]; then
      echo "Cannot install ${entry%%|*}: $why. Nothing was installed or removed." >&2
      return 1
    fi
    echo "Leaving out ${entry%%[|?]*}: $why. The tests that need it will be skipped." >&2
  done
  echo "${chosen[*]}"
}

# install_packages GROUP...: installs what is missing of these groups of cli/setup/packages.txt. It removes nothing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu: install the equivalents of cli/setup/packages.txt yourself." >&2
    return
  fi
  local missing choice chosen upgraded
  mapfile -t missing < <(missing_entries "$@")
  ((${#missing[@]} > 0)) || return 0
  echo "About to install, as root and without removing anything: ${missing[*]%%[|?]*}" >&2
  as_root apt-get update -qq >&2

  if choice=$(choose_packages all "${missing[@]}" 2>/dev/null); then read -ra chosen <<<"$choice"; else chosen=(); fi
  if ((${#chosen[@]} < ${#missing[@]})) || [[ -n $(obstacle "${chosen[@]}") ]]; then
    choice=$(choose_packages harmless "${missing[@]}") || return
    read -ra chosen <<<"$choice"
  fi
  ((${#chosen[@]} > 0)) || return 0
  upgraded=$(simulate_install "${chosen[@]}" | sed -nE 's/^Inst ([^ ]+) \[.*/\1/p')
  echo "Installing ${chosen[*]}${upgraded:+, which upgrades ${upgraded//$'\n'/ }}" >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove "${apt_options[@]}" "${chosen[@]}" </dev/null >&2
}

# The browser driver, speedscope's schema and the JavaScript linters. Only tests need them.
install_node_packages() {
  install_packages npm
  [[ tests/web/node_modules/.package-lock.json -nt tests/web/package-lock.json ]] ||
    npm ci --prefix tests/web --ignore-scripts --no-audit --no-fund >&2
}

# configure FOLDER CMAKE_OPTION...
configure() {
  local folder=$1 options=()
  shift
  [[ -f $folder/CMakeCache.txt ]] || options+=(-G Ninja)
  if command -v ccache >/dev/null; then options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  cmake -S . -B "$folder" "${options[@]}" "$@" >/dev/null
}

# unpack_foreign ARCHITECTURE FOLDER PACKAGE...: unpacks another architecture's packages, from this machine's
# apt sources, into FOLDER. Nothing is installed, and apt's own state is left alone.
unpack_foreign() {
  local architecture=$1 folder=$2 file
  shift 2
  mkdir -p "$folder"/.apt/lists/partial
  (
    cd "$folder/.apt" || exit
    touch status
    local options=(-qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o Dir::State="$PWD"
      -o Dir::State::status="$PWD/status" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)"
      -o APT::Update::Post-Invoke-Success::= -o Debug::NoLocking=1)
    apt-get "${options[@]}" update >&2 || exit
    local name packages=()
    for name in "$@"; do
      # The kernel's usual name is that of an empty package, which depends on the real one.
      [[ $name != linux-image-* ]] || name=$(LC_ALL=C apt-cache "${options[@]}" depends "$name" | grep -om1 'linux-image-[0-9].*')
      packages+=("$name")
    done
    apt-get "${options[@]}" download "${packages[@]}" >&2 || exit
    for file in *.deb; do dpkg-deb -x "$file" .. || exit; done
  ) || return
  rm -rf "$folder/.apt"
}
