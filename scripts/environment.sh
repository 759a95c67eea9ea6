# environment FOLDER REQUIREMENT: make a virtual environment, and install again when pyproject.toml changes.
environment() {
    cmp -s pyproject.toml "$1/installed.toml" && return
    echo "Installing into $1. This takes a few minutes, once." >&2
    "${PYTHON:-python3}" -m venv "$1"
    "$1/bin/python" -m pip install --quiet --editable "$2"
    cp pyproject.toml "$1/installed.toml"
}
