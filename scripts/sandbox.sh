# shellcheck shell=bash
# A sandbox is a temporary folder with a private PostgreSQL that has this checkout installed:
#
#   bin        the programs
#   install/   the installation, which PostgreSQL finds relative to its programs
#   servers/   a folder per server, and template/, the data directory that each one copies
#
# The functions work on the sandbox $CLEAVE_SANDBOX, from the top of the checkout.

# PostgreSQL refuses to run as root.
as_server_user=()
if [[ $EUID == 0 ]]; then
  as_server_user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi

pg_dir() { "${PG_CONFIG:-pg_config}" "--$1"; }

# Links what folder $1 has and folder $2 lacks, apart from any cleave installed on the system.
link_missing() {
  local entry name links=()
  mkdir -p "$2"
  for entry in "$1"/*; do
    name=${entry##*/}
    if [[ $name == cleave* || ! -e $entry ]]; then
      continue
    elif [[ -d $2/$name || $name == extension ]]; then
      link_missing "$entry" "$2/$name"
    elif [[ ! -e $2/$name ]]; then
      links+=("$entry")
    fi
  done
  ((${#links[@]} == 0)) || ln -s "${links[@]}" "$2"
}

install_privately() (
  local root=$CLEAVE_SANDBOX/install bindir
  bindir=$(pg_dir bindir)
  umask 022
  if [[ -d $bindir/../conda-meta ]]; then
    # conda's programs look only where they were installed.
    MAMBA_REGISTER_ENVS=false micromamba create --quiet --yes --offline \
      --clone "${bindir%/*}" -p "$root${bindir%/*}" >&2
  else
    # Copies, because a program resolves links before it looks for its installation.
    mkdir -p "$root$bindir"
    find "$bindir/" -mindepth 1 -maxdepth 1 ! -name 'cleave*' -exec cp -R -t "$root$bindir" {} +
  fi
  make -s --no-print-directory install-for-tests DESTDIR="$root"
  link_missing "$(pg_dir pkglibdir)" "$root$(pg_dir pkglibdir)"
  link_missing "$(pg_dir sharedir)" "$root$(pg_dir sharedir)"
  # Last, because from here on the pg_config on PATH is the private one.
  ln -s "$root$bindir" "$CLEAVE_SANDBOX/bin"
)

create_template() (
  local template=$CLEAVE_SANDBOX/servers/template plugins
  mkdir "$CLEAVE_SANDBOX/servers"
  [[ $EUID != 0 ]] || chown nobody: "$CLEAVE_SANDBOX/servers"
  cd "$CLEAVE_SANDBOX" || exit
  "${as_server_user[@]}" bin/initdb --pgdata "$template" --username postgres --auth trust \
    --encoding UTF8 --locale C.UTF-8 --no-sync >/dev/null
  cat "$OLDPWD/tests/support/postgresql.conf" >>"$template/postgresql.conf"
  # Only recent minor releases have this setting.
  if plugins=$("${as_server_user[@]}" bin/postgres -D "$template" -C output_plugin_libraries \
    2>/dev/null); then
    echo "output_plugin_libraries = '${plugins:+$plugins, }wal2json, cleave'" \
      >>"$template/postgresql.conf"
  fi
)

# Also forgets the caller's libpq variables, which could point at a real server.
enter_sandbox() {
  local variable
  for variable in "${!PG@}"; do
    [[ $variable == PG_* ]] || unset "$variable"
  done
  export CLEAVE_SANDBOX=$1 PATH=$1/bin:$PATH XDG_STATE_HOME=$1/state
}

create_sandbox() {
  enter_sandbox "$(mktemp -d "${TMPDIR:-/tmp}/cleave.XXXXXX")"
  chmod 755 "$CLEAVE_SANDBOX"
  install_privately
  create_template
}

server_ctl() {
  (cd / && "${as_server_user[@]}" "$CLEAVE_SANDBOX/bin/pg_ctl" --silent \
    --pgdata "$CLEAVE_SANDBOX/servers/$1/data" "${@:2}")
}

# Starts a new server named $1 and points libpq's variables at it.
start_server() {
  local home=$CLEAVE_SANDBOX/servers/$1
  "${as_server_user[@]}" mkdir -m 700 "$home"
  cp -a "$CLEAVE_SANDBOX/servers/template" "$home/data"
  export PGHOST=$home PGUSER=postgres PGPORT
  # Binding a port is the only test of whether it is free.
  for _ in 1 2 3 4 5; do
    PGPORT=$((20000 + RANDOM % 10000))
    printf "port = %s\nunix_socket_directories = '%s'\n" "$PGPORT" "$home" \
      >>"$home/data/postgresql.conf"
    server_ctl "$1" --log "$home/log" start 2>/dev/null && return
  done
  tail "$home/log" >&2
  return 1
}

remove_server() {
  server_ctl "$1" --mode immediate stop 2>/dev/null || true
  rm -rf "${CLEAVE_SANDBOX:?}/servers/$1"
}

remove_sandbox() {
  local home
  [[ -n ${CLEAVE_SANDBOX:-} ]] || return 0
  for home in "$CLEAVE_SANDBOX"/servers/*/data; do
    [[ ! -d $home ]] || remove_server "$(basename "${home%/data}")"
  done
  rm -rf "$CLEAVE_SANDBOX"
}
