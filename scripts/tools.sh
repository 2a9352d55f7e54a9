# shellcheck shell=bash
# Installs the programs that the other scripts need, into the user's cache folder.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/firstcome
mkdir -p "$tools"

say() { echo "$(basename "$0"): $*" >&2; }

fail() {
  say "$@"
  exit 1
}

# conda_install FOLDER PACKAGE...
conda_install() {
  local prefix=$tools/$1 installer
  shift
  [ -f "$prefix/.installed" ] && return
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "$* must be installed, which needs micromamba: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  say "installing $*"
  rm -rf "$prefix"
  "$installer" create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2 ||
    fail "could not install $* from conda-forge"
  touch "$prefix/.installed"
}

# need PROGRAM CONDA_PACKAGE: puts the program on PATH.
need() {
  command -v "$1" >/dev/null && return
  conda_install "$1" "$2"
  PATH=$PATH:$tools/$1/bin
}

# need_debian PROGRAM:PACKAGE...: for what conda-forge does not have.
need_debian() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]} == 0)) || debian_install "${missing[@]}"
}

debian_install() {
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    fail "please install $* (on Debian or Ubuntu: sudo apt-get install $*)"
  fi
  say "installing $*"
  { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"; } >&2 ||
    fail "could not install $* with apt-get"
}

need_toolchain() {
  command -v cargo >/dev/null || fail "Rust is needed: https://rustup.rs"
  if ! { command -v c++ && command -v make && pkg-config --exists openssl; } >/dev/null 2>&1; then
    debian_install build-essential pkg-config libssl-dev zlib1g-dev
  fi
}

need_browser() {
  need node nodejs=22
  need_debian chromium:chromium
  [ node_modules -nt package-lock.json ] || npm ci --no-audit --no-fund --loglevel=error
}

# Starts Kafka and MySQL for this script alone, unless their variables name running ones.
start_services() {
  local exports
  SERVICES_DIR=$(mktemp -d)
  export SERVICES_DIR
  trap 'scripts/services down; rm -rf "$SERVICES_DIR"' EXIT
  exports=$(scripts/services up)
  eval "$exports"
}
