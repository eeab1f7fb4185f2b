# What .ci/wine and .ci/arm share. They source this from the checkout's root.

# Set THENAR_EMULATED to a folder to keep the environments between runs.
if [ -z "${THENAR_EMULATED:-}" ]; then
    THENAR_EMULATED="$(mktemp -d)"
    trap 'rm -rf "$THENAR_EMULATED"' EXIT
fi
native="$THENAR_EMULATED/native"
unset PYTHONPATH THENAR_DATA

# need_debian COMMAND PACKAGE...
need_debian() {
    if ! command -v "$1" >/dev/null; then
        apt-get update -qq
        apt-get install -y -qq --no-install-recommends "${@:2}" >/dev/null
    fi
}

# Makes this machine's own install, which the emulated one is compared with.
install_native() {
    [ -d "$native" ] || python3.14 -m venv "$native"
    "$native/bin/pip" install -q uv
    "$native/bin/uv" build -q --wheel --clear --out-dir "$native/dist"
    wheel="$(echo "$native"/dist/*.whl)"
    "$native/bin/uv" pip install -q --python "$native" --reinstall-package thenar "$wheel"
}

# install_foreign PLATFORM PYTHON_VERSION SITE_PACKAGES [REQUIREMENT...]
install_foreign() {
    "$native/bin/uv" pip install -q --python "$native" --only-binary :all: \
        --python-platform "$1" --python-version "$2" --target "$3" \
        --reinstall-package thenar "$wheel[test]" "${@:4}"
}

# exchange PYTHON: each side uses the templates and the gallery that the other made.
exchange() {
    local script="$PWD/.ci/exchange.py" folder
    folder="$(mktemp -d -p "$THENAR_EMULATED")"
    cp examples/person1_{left,right_a}.jpg examples/person2_right.jpg "$folder"
    (
        cd "$folder"
        "$native/bin/python" "$script" make native
        "$1" "$script" make emulated
        "$1" "$script" use native
        "$native/bin/python" "$script" use emulated
    )
}
