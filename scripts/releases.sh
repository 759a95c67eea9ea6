# shellcheck shell=sh disable=SC2154
# The installed releases, for scripts/install, which defines `run` and `root`.
#
# Each is a virtual environment in /opt/swallowd/releases, with its unit files. `current` and `previous` link to two
# of them, and /opt/swallowd/bin leads through `current`.
home=/opt/swallowd
unit=/etc/systemd/system/swallowd@.service
home_unit=/etc/systemd/system/swallowd-home.service
home_config=/etc/swallowd/home/home.yaml
linked="bin lib lib64 pyvenv.cfg"

has_systemd() {
    [ -d "$root/run/systemd/system" ]
}

# release_name EXTRAS: a hash of all that goes into a release, so that the same source is not built twice.
release_name() {
    {
        echo "$1"
        "$python" --version 2>/dev/null
        find pyproject.toml constraints.txt systemd/*.service ./*/swallow?* -name __pycache__ -prune \
            -o -type f -exec sha256sum {} + | LC_ALL=C sort
    } | sha256sum | cut -c1-12
}

# Version 0.1.0 made /opt/swallowd itself the environment. It becomes a release that can be gone back to.
adopt_plain_environment() {
    [ -f "$root$home/pyvenv.cfg" ] && [ ! -L "$root$home/pyvenv.cfg" ] || return 0
    run mkdir -p $home/releases/0.1.0
    run cp $unit $home/releases/0.1.0/
    run ln -sfn releases/0.1.0 $home/current
    for name in $linked; do
        [ -e "$root$home/$name" ] && [ ! -e "$root$home/releases/0.1.0/$name" ] || continue
        run mv "$home/$name" $home/releases/0.1.0/
        run ln -s "current/$name" "$home/$name"
    done
}

# installed_version PACKAGE: in the release in use. The name is as its folder spells it.
installed_version() {
    for found in "$root$home"/lib/python*/site-packages/"$1"-*.dist-info; do
        [ -d "$found" ] && found=${found##*/"$1"-} && echo "${found%.dist-info}" && return
    done
    return 1
}

# An upgrade keeps what an admin has added, whether through --with or with pip.
extras_in_use() {
    [ ! -f "$root$home/current/extras" ] || tr , '\n' <"$root$home/current/extras"
    ! installed_version torch >/dev/null || echo train
    ! installed_version pydicom >/dev/null || echo vfss
    ! installed_version onnxruntime_gpu >/dev/null || echo onnxruntime-gpu
    # PyTorch brings CUDA's bindings too, so it is TensorRT that shows the extra.
    for cuda in cu12 cu13; do
        ! installed_version tensorrt_$cuda >/dev/null || echo tensorrt-$cuda
    done
}

# build_release RELEASE EXTRAS JETSON
build_release() {
    [ ! -f "$root$home/$1/swallowd@.service" ] || return 0 # It is copied last.
    echo "Building $home/$1 beside what is running. This takes a few minutes."
    run "$python" -m venv --clear "$home/$1"
    run pinned_install "$home/$1" ".${2:+[$2]}"
    for cuda in cu12 cu13; do
        ! version=$(installed_version tensorrt_$cuda) || run pinned_install "$home/$1" "tensorrt-$cuda==$version"
    done
    [ -z "$3" ] || run link_system_tensorrt "$home/$1"
    run sh -c "echo $2 >$home/$1/extras"
    run cp systemd/swallowd-home.service "$home/$1/"
    run cp systemd/swallowd@.service "$home/$1/"
}

# TensorRT comes from JetPack alone. The system's other packages were built for another NumPy, and stay hidden.
link_system_tensorrt() {
    tensorrt=$(/usr/bin/python3 -c 'import importlib.util as u; print(u.find_spec("tensorrt").origin)')
    for part in "${tensorrt%/*}" "${tensorrt%/*}"-*-info; do
        [ ! -e "$part" ] || ln -s "$part" "$1"/lib/python*/site-packages/
    done
}

# check_release RELEASE: as the service's user, with each instance's configuration, or else with the defaults.
check_release() {
    for file in "$root"/etc/swallowd/*.yaml; do
        [ -e "$file" ] || file=
        run runuser -u swallowd -- env -C / "$home/$1/bin/swallowd" doctor --software ${file:+--config "$file"} || return
    done
    [ ! -e "$root$home_config" ] ||
        run runuser -u swallowd -- env -C / "$home/$1/bin/swallowd" doctor --software --home --config $home_config
}

# switch_to RELEASE: each link changes in one step.
switch_to() {
    run sync --file-system "$home/$1"
    ! before=$(readlink "$root$home/current") || run ln -sfn "$before" $home/previous
    run ln -sfn "$1" $home/current.new
    run mv -T $home/current.new $home/current
    for name in $linked; do
        [ -L "$root$home/$name" ] || run ln -s "current/$name" "$home/$name"
    done
    run install -D -m 644 "$home/$1/swallowd@.service" $unit
    [ -z "$dry_run" ] && [ ! -f "$home/$1/swallowd-home.service" ] ||
        run install -D -m 644 "$home/$1/swallowd-home.service" $home_unit
}

# Fails unless each instance that was running, or was trying to, becomes ready.
restart_instances() {
    has_systemd || return 0
    run systemctl daemon-reload
    units=$(systemctl list-units --plain --no-legend --state=active,activating 'swallowd@*' swallowd-home.service | cut -d' ' -f1)
    # shellcheck disable=SC2086
    [ -z "$units" ] || run systemctl restart $units
}

delete_old_releases() {
    [ -z "$dry_run" ] || return 0
    for folder in "$home"/releases/*; do
        case releases/${folder##*/} in
        "$(readlink $home/current)" | "$(readlink $home/previous)") ;;
        *) rm -r "$folder" ;;
        esac
    done
}
