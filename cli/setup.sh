# shellcheck shell=bash
# Functions that the quick-start, test and CI scripts share. Source it from the top of the checkout.

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# install_packages GROUP...: installs what is missing of these groups of cli/packages.txt.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu: install the equivalents of cli/packages.txt yourself." >&2
    return
  fi
  local group entries entry name names missing=() chosen=()
  while read -ra entries; do
    group=${entries[0]:-#}
    [[ " $* " == *" $group "* ]] || continue
    for entry in "${entries[@]:1}"; do
      IFS='|' read -ra names <<<"${entry%\?}"
      for name in "${names[@]}"; do is_installed "$name" && continue 2; done
      missing+=("$entry")
    done
  done <cli/packages.txt
  ((${#missing[@]} > 0)) || return 0

  as_root apt-get update -qq >&2
  for entry in "${missing[@]}"; do
    IFS='|' read -ra names <<<"${entry%\?}"
    for name in "${names[@]}"; do
      if [[ $(LC_ALL=C apt-cache policy "$name") =~ Candidate:\ [0-9] ]]; then
        chosen+=("$name")
        continue 2
      fi
    done
    [[ $entry == *\? ]] || { echo "No package provides $entry on this machine." >&2; return 1; }
  done
  ((${#chosen[@]} > 0)) || return 0
  echo "Installing ${chosen[*]}" >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${chosen[@]}" </dev/null >&2
}

# The browser driver, speedscope's schema and the JavaScript linters. Only tests need them.
install_node_packages() {
  command -v npm >/dev/null || install_packages npm
  [[ tests/e2e/web/node_modules/.package-lock.json -nt tests/e2e/web/package-lock.json ]] ||
    npm ci --prefix tests/e2e/web --ignore-scripts --no-audit --no-fund >&2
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
