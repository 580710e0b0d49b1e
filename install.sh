#!/bin/bash
# Installs edge-profiler as a service. docs/install.md says what goes where.
set -euo pipefail
umask 022
export PATH=/usr/sbin:/usr/bin:/sbin:/bin ORT_DISABLE_TELEMETRY=1 OPENVINO_TELEMETRY_OPTOUT=1

usage() {
    cat <<'END'
Install or upgrade edge-profiler on 64-bit Raspberry Pi OS or Debian (Bookworm or later).

usage: sudo ./install.sh [OPTION...]

  --ina219 OHMS     Measure power with an INA219 that has this shunt, and enable I2C
  --every INTERVAL  Repeat the daemon's suite: 30m, 1h, 1d, continuous or off
  --nightly HH:MM   Check /etc/edge/suites/nightly.yaml at this local time, or off
  --openvino        Add the OpenVINO runtime, which later upgrades keep
  --user NAME       Let this user measure (default: whoever ran sudo); may be repeated
  --dry-run         Print what would change, and change nothing
  --uninstall       Remove the program and the service; settings and results stay

An option that you leave out keeps its setting.
END
}

SOURCE=$(dirname "$(readlink -f "$0")")
PREFIX=/opt/edge
COMMAND=/usr/local/bin/edge
SETTINGS=/etc/edge/settings.yaml
NIGHTLY_SUITE=/etc/edge/suites/nightly.yaml
UNIT=/etc/systemd/system/edge.service
CRON=/etc/cron.d/edge
COMPLETION=/usr/local/share/bash-completion/completions/edge
LOCK=/run/edge-install.lock
PACKAGES=(cron i2c-tools procps python3-numpy python3-venv systemd)
WHEEL_SOURCES=(LICENSE README.md bench_configs edge profiles pyproject.toml setup.cfg)

shunt_ohms='' every='' nightly='' users=() openvino=false dry_run=false uninstall=false
changed=false outdated=false restarted=false replaced=() release='' work=''

fail() {
    echo "error: $1" >&2
    exit "${2:-1}"
}

# Announces a step, and takes it unless this is a dry run.
step() {
    changed=true
    if $dry_run; then
        echo "Would $1"
    else
        echo "${1^}"
        "${@:2}"
    fi
}

# False in a chroot, as when building an SD card's image.
systemd_runs() { [[ -d /run/systemd/system ]]; }

parse_options() {
    while (($#)); do
        [[ $1 == --*=* ]] && set -- "${1%%=*}" "${1#*=}" "${@:2}"
        case $1 in
        --dry-run) dry_run=true ;;
        --openvino) openvino=true ;;
        --uninstall) uninstall=true ;;
        -h | --help) usage && exit ;;
        --ina219 | --every | --nightly | --user)
            (($# > 1)) || fail "$1 needs a value. See ./install.sh --help." 2
            parse_value "$1" "$2"
            shift
            ;;
        *) fail "unknown option ${1@Q}. See ./install.sh --help." 2 ;;
        esac
        shift
    done
    if ((${#users[@]} == 0)) && [[ ${SUDO_USER:-root} != root ]]; then users=("$SUDO_USER"); fi
}

parse_value() {
    case $1 in
    --ina219)
        shunt_ohms=$2
        [[ $2 =~ ^(0?\.[0-9]+|1|1\.0+)$ && $2 =~ [1-9] ]] ||
            fail "--ina219 takes the shunt in ohms: 0.1 if it is marked R100, 0.01 if R010." 2
        ;;
    --every)
        every=${2,,}
        [[ $every =~ ^([1-9][0-9]*[smhd]|continuous|off)$ ]] ||
            fail "--every takes an interval such as 30m, 1h or 1d, or continuous or off." 2
        ;;
    --nightly)
        nightly=${2,,}
        [[ $nightly =~ ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|off)$ ]] ||
            fail "--nightly takes a time from 00:00 to 23:59, or off." 2
        ;;
    --user)
        id -- "$2" &>/dev/null || fail "there is no user ${2@Q}." 2
        users+=("$2")
        ;;
    esac
}

check_system() {
    command -v dpkg >/dev/null || fail "this needs Raspberry Pi OS or Debian. Elsewhere: pip install ."
    # A 32-bit Raspberry Pi OS runs a 64-bit kernel, so uname would mislead.
    [[ $(dpkg --print-architecture) == a??64 ]] ||
        fail "the runtimes need a 64-bit OS. Flash Raspberry Pi OS (64-bit)."
    if command -v python3 >/dev/null && python3 -Ic 'import sys; exit(sys.version_info >= (3, 11))'; then
        fail "this needs Python 3.11 or later. Upgrade the OS to Bookworm or Trixie."
    fi
    [[ -f $SOURCE/setup.cfg ]] || fail "run install.sh from a whole copy of edge-profiler."
}

missing_packages() {
    local package wanted=("${PACKAGES[@]}")
    if apt-cache show python3-picamera2 &>/dev/null; then wanted+=(python3-picamera2); fi
    for package in "${wanted[@]}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed ]] || echo "$package"
    done
}

install_packages() {
    apt-get -qq update
    missing_packages | DEBIAN_FRONTEND=noninteractive \
        xargs apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends >/dev/null
}

has_openvino() { compgen -G "$PREFIX/current/lib/python3*/site-packages/openvino" >/dev/null; }

system_numpy() { python3 -Ic 'import numpy; print(numpy.__version__)'; }

# Names a release by all that goes into it, so that the same one is never built twice.
release_id() {
    {
        python3 -Ic 'import sys; print(sys.version_info[:2])' && system_numpy
        if $openvino; then echo openvino; fi
        cd "$SOURCE"
        find "${WHEEL_SOURCES[@]}" -type f -not -name '*.pyc' -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
    } 2>/dev/null | sha256sum | cut -c-12
}

pip_install() {
    TMPDIR=$work "$release/bin/python" -Im pip install --quiet --disable-pip-version-check \
        --no-cache-dir --no-warn-conflicts --only-binary :all: "$@"
}

# A release is a venv of its own, so the one in use is never touched.
build_release() {
    local packages extras=''
    if $openvino; then extras='[openvino]'; fi
    packages=lib/$(basename "$(readlink -f /usr/bin/python3)")/site-packages
    rm -rf "$release"
    if [[ -d $PREFIX/current/$packages ]]; then
        # Keeping the runtimes' versions keeps an upgrade out of the nightly figures.
        python3 -Im venv --system-site-packages --without-pip "$release"
        cp -al "$PREFIX/current/$packages/." "$release/$packages"
    else
        python3 -Im venv --system-site-packages "$release"
        pip_install 'pip>=24' # an older one downloads every wheel that it considers
    fi
    mkdir "$work/source" # setuptools would leave root's files in the checkout
    (cd "$SOURCE" && cp -r "${WHEEL_SOURCES[@]}" "$work/source")
    # picamera2 is compiled against the system's numpy, and fails to import with another.
    pip_install "$work/source$extras" "numpy==$(system_numpy)"
}

# A later `pip install` may have brought one along.
remove_pips_numpy() {
    local found=("$release"/lib/python3*/site-packages/numpy{,.libs,-*.dist-info})
    [[ ! -e ${found[0]} ]] || step "remove a numpy that hides the system's" rm -rf "${found[@]}"
}

# Likewise: piwheels gives a flatbuffers from 2018 a date for a version, so pip takes it for the newest.
replace_piwheels_flatbuffers() {
    local version
    [[ -x $release/bin/python ]] || return 0 # a dry run
    version=$("$release/bin/python" -Ic 'import importlib.metadata as m; print(m.version("flatbuffers"))')
    [[ $version =~ ^[0-9]{4} ]] || return 0
    step "replace piwheels' flatbuffers from 2018" \
        pip_install "$(grep -o 'flatbuffers>.*' "$SOURCE/setup.cfg")"
}

# With a home of its own, so that root loads no model that another user has put in place.
check_release() {
    env -i PATH="$PATH" HOME="$work" EDGE_HOME="$work/home" PYTHONDONTWRITEBYTECODE=1 \
        ORT_DISABLE_TELEMETRY=1 "$release/bin/python" -I "$SOURCE/systemd/check_runtimes.py"
    if [[ ! -f $release/complete ]]; then
        sync --file-system "$release"
        touch "$release/complete"
    fi
}

# Puts a file or link in place, and keeps what it replaces for restore.
replace() {
    local new=$1 path=$2
    if [[ -e $path ]]; then cp -a --parents "$path" "$work/before"; fi
    replaced+=("$path")
    swap_in "$new" "$path"
}

swap_in() {
    mkdir -p "$(dirname "$2")"
    cp -P --remove-destination "$1" "$2.new"
    [[ -L $2.new ]] || { chmod 644 "$2.new" && sync "$2.new"; }
    mv -T "$2.new" "$2"
}

put_file() {
    cmp -s "$1" "$2" && return
    outdated=true
    step "write $2" replace "$1" "$2"
}

put_link() {
    ln -sfn "$1" "$work/link"
    [[ $(readlink "$2") == "$1" ]] && return
    outdated=true
    step "link $2 to $1" replace "$work/link" "$2"
}

restore() {
    local path
    for path in "${replaced[@]}"; do
        if [[ -e $work/before$path ]] || [[ -L $work/before$path ]]; then
            swap_in "$work/before$path" "$path"
        else
            rm -f "$path"
        fi
    done
    if $restarted && systemd_runs; then
        systemctl daemon-reload
        if [[ -f $UNIT ]]; then systemctl restart edge; else systemctl stop edge; fi
    fi
}

finish() {
    local status=$?
    set +e
    trap '' HUP INT TERM PIPE
    if ((status)); then
        restore
        if [[ -n $release && ! -f $release/complete ]] && ! $dry_run; then rm -rf "$release"; fi
        echo "error: install.sh failed, as shown above. What was installed before is unchanged." >&2
    fi
    rm -rf "$work"
}

create_account() {
    put_file "$SOURCE/systemd/edge.sysusers" /etc/sysusers.d/edge.conf
    put_file "$SOURCE/systemd/edge.tmpfiles" /etc/tmpfiles.d/edge.conf
    if ! $dry_run; then
        systemd-sysusers /etc/sysusers.d/edge.conf
        systemd-tmpfiles --create /etc/tmpfiles.d/edge.conf
        replaced=() # once /var/lib/edge exists, every version needs the locks
    fi
    local user
    for user in "${users[@]}"; do
        (($(id -nG -- "$user" | tr ' ' '\n' | grep -cxE 'edge|video|i2c') == 3)) ||
            step "add $user to the groups edge, video and i2c (from the next login on)" \
                usermod --append --groups edge,video,i2c -- "$user"
    done
}

prepare_settings() {
    local current=$SETTINGS
    [[ -e $current ]] || current=$SOURCE/systemd/settings.yaml
    if [[ -f $release/complete ]]; then
        "$release/bin/python" -I "$SOURCE/systemd/configure.py" \
            "$current" "$work/settings.yaml" "$shunt_ohms" "$every"
    elif [[ -z $shunt_ohms$every ]]; then
        cp "$current" "$work/settings.yaml" # a dry run, with no release to check them
    fi
}

enable_i2c() {
    if [[ -n $shunt_ohms ]] && command -v raspi-config >/dev/null &&
        [[ $(raspi-config nonint get_i2c) != 0 || ! -e /dev/i2c-1 ]]; then
        step "enable I2C" raspi-config nonint do_i2c 0
    fi
}

schedule_nightly() {
    [[ -e $NIGHTLY_SUITE ]] || put_file "$SOURCE/bench_configs/nightly.yaml" "$NIGHTLY_SUITE"
    if [[ $nightly == off ]]; then
        [[ ! -e $CRON ]] || step "remove $CRON" rm "$CRON"
    elif [[ -n $nightly ]]; then
        sed "s/@HOUR@/${nightly%:*}/; s/@MINUTE@/${nightly#*:}/" "$SOURCE/systemd/edge.cron" >"$work/cron"
        put_file "$work/cron" "$CRON"
    fi
}

start_service() {
    restarted=true
    systemctl daemon-reload
    systemctl restart edge || { journalctl --unit edge --lines 15 --no-pager >&2 && false; }
}

# The previous release stays, as a run that began before the upgrade still starts workers from it.
remove_old_releases() {
    local old
    [[ -L $work/before$PREFIX/current ]] || return 0
    for old in "$PREFIX"/releases/*; do
        [[ $old == "$release" || $old -ef $work/before$PREFIX/current ]] || rm -rf "$old"
    done
}

install_edge() {
    local missing
    missing=$(missing_packages | xargs)
    [[ -z $missing ]] || step "install $missing with apt" install_packages
    if has_openvino; then openvino=true; fi
    release=$PREFIX/releases/$(release_id)
    [[ -f $release/complete ]] || step "build $release with pip (some minutes at first)" build_release
    remove_pips_numpy
    replace_piwheels_flatbuffers
    $dry_run || check_release
    prepare_settings
    create_account
    enable_i2c

    put_link "$release" "$PREFIX/current"
    put_link "$PREFIX/current/bin/edge" "$COMMAND"
    put_file "$SOURCE/systemd/edge.bash-completion" "$COMPLETION"
    put_file "$work/settings.yaml" "$SETTINGS"
    put_file "$SOURCE/systemd/edge.service" "$UNIT"
    if systemd_runs && { $outdated || ! systemctl --quiet is-active edge; }; then
        step "start the service afresh" start_service
    fi
    systemctl --quiet is-enabled edge 2>/dev/null || step "start the service at boot" systemctl --quiet enable edge
    schedule_nightly
    $dry_run || remove_old_releases
}

uninstall_edge() {
    local path
    if [[ -f $UNIT ]]; then
        if systemd_runs; then step "stop the service" systemctl stop edge; fi
        step "disable the service" systemctl --quiet disable edge
    fi
    # Stale metrics would keep their alerts firing. The account and its folders stay with the results.
    for path in "$CRON" "$UNIT" "$COMMAND" "$COMPLETION" "$PREFIX" /var/cache/edge; do
        if [[ -e $path || -L $path ]]; then step "remove $path" rm -rf "$path"; fi
    done
    if [[ -d /var/lib/edge/metrics ]] && ! $dry_run; then
        runuser -u edge -- env -C / find /var/lib/edge/metrics -name '*.prom' -delete
    fi
    if systemd_runs && ! $dry_run; then systemctl daemon-reload; fi
    echo "Settings stay in /etc/edge, and results in /var/lib/edge."
}

main() {
    parse_options "$@"
    $uninstall || check_system
    if ! $dry_run; then
        ((EUID == 0)) || fail "this needs root: sudo ./install.sh $*" 2
        (umask 077 && touch "$LOCK")
        exec {lock}<"$LOCK"
        flock --nonblock "$lock" || fail "another install.sh is running. Wait for it to end."
    fi
    if $uninstall; then
        uninstall_edge
        return
    fi
    cd /
    work=$(mktemp -d /var/tmp/edge-install.XXXXXX) # /tmp may be a small tmpfs
    mkdir "$work/before"
    trap finish EXIT
    trap 'exit 130' HUP INT TERM
    install_edge
    $changed || echo "Nothing to change."
    if ! $dry_run; then
        replaced=() restarted=false
        # What the doctor finds is advice: a sensor may be wired, or the board rebooted, later.
        runuser -u edge -- env -i PATH="$PATH" LANG="${LANG:-C.UTF-8}" TERM="${TERM:-dumb}" "$COMMAND" doctor || true
    fi
}

main "$@"
