# shellcheck shell=bash
# Sourced by the other scripts: the project's folders, and installing what they need.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export WICK_BUILD=${WICK_BUILD:-$root/build}
cores=$(getconf _NPROCESSORS_ONLN)
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}

# Installs those of the Debian packages that are missing. Where it cannot, it names them, and lets
# the build find out whether the system has them in another form.
need_packages() {
    local package missing=() as_root=()
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || as_root=(sudo)
    if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-apt-get}" >/dev/null; then
        echo "wick needs these Debian packages, or your system's equivalents: ${missing[*]}" >&2
        return 0
    fi
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2 || echo "Going on with the old package lists" >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Builds under ASan and UBSan in a folder beside the usual one, and points WICK_BUILD at that.
build_sanitized() {
    WICK_BUILD+=-sanitize
    "$root/scripts/build" -DWICK_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=Sanitize \
        -DCMAKE_C_FLAGS_SANITIZE="-O1 -g1" -DWICK_WERROR="${CI:-OFF}"
}

# make_environment FOLDER REQUIREMENTS...: a venv with what those files of scripts/requirements list.
make_environment() {
    local folder=$1 name
    shift
    if [[ ! -x $folder/bin/pip ]]; then
        need_packages python3-venv
        python3 -m venv --clear "$folder"
    fi
    for name; do
        local wanted=$root/scripts/requirements/$name.txt
        cmp -s "$wanted" "$folder/$name.txt" && continue
        echo "Installing the Python packages of $wanted" >&2
        "$folder/bin/python" -m pip install --quiet --disable-pip-version-check -r "$wanted" >&2
        cp "$wanted" "$folder/$name.txt"
    done
}

# make_conda_environment FOLDER REQUIREMENTS: the same from conda-forge, with micromamba.
make_conda_environment() {
    local folder=$1 wanted=$root/scripts/requirements/$2.txt
    cmp -s "$wanted" "$folder/$2.txt" && return
    echo "Installing the conda packages of $wanted" >&2
    rm -rf "$folder"
    micromamba create --quiet -y -p "$folder" -c conda-forge -f "$wanted" >&2 &&
        cp "$wanted" "$folder/$2.txt"
}

# find_python judges|torch|lint [REQUIREMENTS...]: sets `python` to WICK_PYTHON, or else to the
# interpreter of that environment under .venv, which it makes or brings up to date.
find_python() {
    local folder=$root/.venv/$1
    python=${WICK_PYTHON:-$folder/bin/python}
    if [[ -n ${WICK_PYTHON:-} ]]; then
        return
    elif [[ $1 == torch ]] && command -v micromamba >/dev/null; then
        # conda-forge has a small build of PyTorch for the CPU, where pip's brings all of CUDA.
        make_conda_environment "$folder" torch-conda
        shift
        set -- exporter "$@" # conda-forge's onnxscript is too old for its PyTorch
    fi
    make_environment "$folder" "$@"
    echo "Using $python" >&2
}
