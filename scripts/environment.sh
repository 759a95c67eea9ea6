# shellcheck shell=sh
# Libraries are compiled when first imported. Many containers forbid keeping that, which slows each process's start.
unset PYTHONDONTWRITEBYTECODE

# pinned_install FOLDER ARGUMENTS: pip install into a virtual environment, at the versions in constraints.txt.
pinned_install() {
    pinned_python=$1/bin/python
    shift
    # The variables reach the build's own environment too: the first in older versions of pip, the second in newer.
    PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt "$pinned_python" -m pip install --quiet "$@"
}

# environment FOLDER REQUIREMENT: make a virtual environment, and make it anew when the versions change.
environment() {
    wanted=$(cat .python-version pyproject.toml constraints.txt | cksum)
    [ "$wanted" = "$(cat "$1/installed" 2>/dev/null)" ] && return
    echo "Installing into $1. This takes a few minutes, once." >&2
    preferred=python$(cat .python-version)
    "$preferred" --version >/dev/null 2>&1 || preferred=python3
    "${PYTHON:-$preferred}" -m venv --clear "$1"
    pinned_install "$1" --no-compile --editable "$2"
    echo "$wanted" >"$1/installed"
}
