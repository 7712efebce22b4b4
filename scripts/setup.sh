# shellcheck shell=bash
# Sourced by the other scripts, from the project's root. Installs only what is missing.

export PG_CONFIG=${PG_CONFIG:-pg_config}
export PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 PYTHONPATH=$PWD/scripts${PYTHONPATH:+:$PYTHONPATH}
export GRAPHRANK_DATA=${GRAPHRANK_DATA:-$PWD/../shared/data}
export GRAPHRANK_BASELINES=${GRAPHRANK_BASELINES:-$PWD/../shared/baselines}

# Nothing is upgraded or restarted, so a running cluster stays as it is.
install_packages() {
    local as_root=(env)
    [ "$(id -u)" = 0 ] || as_root=(sudo env)
    echo "Installing $*"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get install -y -qq --no-upgrade --no-install-recommends "$@" >/dev/null
}

# Each command's package has the same name.
ensure_commands_installed() {
    local name missing=()
    for name in "$@"; do
        command -v "$name" >/dev/null || missing+=("$name")
    done
    [ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
}

ensure_postgres_installed() {
    local bin
    command -v g++ >/dev/null || install_packages build-essential
    bin=$("$PG_CONFIG" --bindir 2>/dev/null) || bin=
    if [ ! -x "$bin/initdb" ]; then
        # The newest server that is installed, or else the distribution's.
        compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_packages postgresql
        bin=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1 | xargs dirname)
        PG_CONFIG=$bin/pg_config
    fi
    [ -f "$("$PG_CONFIG" --includedir-server 2>/dev/null)/postgres.h" ] ||
        install_packages "postgresql-server-dev-$(basename "$(dirname "$bin")")"
}

# Debian packages it for each of its servers. With any other server, its tests are skipped.
ensure_pg_cron_installed() {
    local share
    share=$("$PG_CONFIG" --sharedir)
    [[ -e $share/extension/pg_cron.control || $share != /usr/share/postgresql/* ]] ||
        install_packages "postgresql-${share##*/}-cron"
}

# Sets $PYTHON to one that has these modules. One whose package has another name is given as MODULE:PACKAGE.
ensure_python_modules_installed() {
    local check='import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))'
    ensure_commands_installed python3
    PYTHON=python3
    [ ! -d build/venv ] && python3 -c "$check" "${@%:*}" && return
    PYTHON=$PWD/build/venv/bin/python
    if [ ! -x build/venv/bin/pip ]; then
        python3 -c "$check" ensurepip || install_packages python3-venv
        python3 -m venv build/venv
    fi
    "$PYTHON" -c "$check" "${@%:*}" || "$PYTHON" -m pip install -q --disable-pip-version-check "${@#*:}"
}

get_package_version() {
    sed -n '/"version"/{s/.*"\([0-9.]*\)".*/\1/p;q}' META.json
}
