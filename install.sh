#!/bin/sh
# Installs this checkout into a Python environment of its own, at the versions in requirements.lock.
#
#   install.sh FOLDER [what to give pip, by default "."]
#
# PYTHON names the interpreter. On Linux, CUDA=1 or CUDA=0 asks for or declines torch's CUDA build.
set -eu
cd "$(dirname "$0")"
folder=$1
shift
[ $# -gt 0 ] || set -- .

fail() {
    echo "$1" >&2
    exit 1
}

# torch has no wheel for an x86 Python on a Mac, which is what runs under Rosetta.
suits() {
    "$1" -c '
import ensurepip, platform, sys, sysconfig
native = sys.platform != "darwin" or platform.machine() == "arm64"
usual = not sysconfig.get_config_var("Py_GIL_DISABLED")
sys.exit(not (native and usual and (3, 11) <= sys.version_info[:2] <= (3, 13)))' 2>/dev/null
}

check_the_mac() {
    [ "$(uname -s)" = Darwin ] || return 0
    [ "$(/usr/sbin/sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ] ||
        fail "laya-sidecar needs a Mac with Apple Silicon."
    [ "$(sw_vers -productVersion | cut -d. -f1)" -ge 14 ] ||
        fail "laya-sidecar needs macOS 14 or later."
}

create_environment() {
    for name in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11; do
        if suits "$name"; then
            "$name" -m venv --clear "$folder"
            return
        fi
    done
    # A fresh Mac has only Python 3.9, so there uv fetches a newer one.
    wanted=3.12
    [ "$(uname -s)" != Darwin ] || wanted=cpython-3.12-macos-aarch64-none
    {
        python3 -m pip install --quiet --upgrade --target .uv uv &&
            .uv/bin/uv venv --quiet --clear --seed --python "$wanted" "$folder"
    } >/dev/null 2>&1 || fail "Install Python 3.11, 3.12 or 3.13 with its venv module, and try again."
}

pip_install() {
    PIP_CONSTRAINT=requirements.lock PIP_BUILD_CONSTRAINT=requirements.lock \
        "$folder/bin/python" -m pip install --quiet --only-binary :all: "$@"
}

# PyPI's torch for Linux brings CUDA's libraries, whether or not there is a GPU.
choose_torch() {
    [ "$(uname -s)" = Linux ] || return 0
    if [ -z "${CUDA:-}" ] && nvidia-smi --list-gpus >/dev/null 2>&1; then
        CUDA=1
    fi
    if [ "${CUDA:-0}" = 1 ]; then
        echo "Installing torch with CUDA (2.7 GB). CUDA=0 installs the CPU build instead."
        return
    fi
    torch="$(grep -o '^torch==[0-9.]*' requirements.lock)+cpu"
    # pip's own sources come first, since a mirror may have it.
    pip_install --no-deps "$torch" 2>/dev/null ||
        pip_install --no-deps --index-url https://download.pytorch.org/whl/cpu "$torch" ||
        fail "torch's CPU build could not be fetched. CUDA=1 takes PyPI's build, with 2.7 GB of CUDA."
}

check_the_mac
if [ -n "${PYTHON:-}" ] && ! suits "$PYTHON"; then
    fail "$PYTHON will not do: laya-sidecar needs Python 3.11, 3.12 or 3.13 with its venv module, and on a Mac an arm64 one."
fi
if ! suits "$folder/bin/python" || [ ! -x "$folder/bin/pip" ]; then
    if [ -n "$(ls -A "$folder" 2>/dev/null)" ] && [ ! -f "$folder/pyvenv.cfg" ]; then
        fail "$folder holds something other than a Python environment. Move it away."
    fi
    # Half an environment would be taken for a whole one the next time.
    trap 'rm -rf "$folder"' EXIT
    trap 'exit 130' INT TERM
    create_environment
fi
echo "Installing laya-sidecar into $folder (a few minutes, the first time)"
choose_torch
pip_install "$@"
trap - EXIT
