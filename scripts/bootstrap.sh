# shellcheck shell=sh
# Puts uv on PATH. Set `root` to the checkout, then source this. uv sets up everything else.

uv_version=0.13.15 # The Dockerfile has the same one.
# `openenv validate` refuses a tree with symbolic links, except under a folder named .venv.
uv_home="${root:?}/.tools/.venv"

install_uv() {
    rm -rf "$uv_home" # An interrupted attempt may have left half of it.
    if python3 -m venv "$uv_home" >/dev/null 2>&1; then
        "$uv_home/bin/python" -m pip install --quiet --disable-pip-version-check "uv==$uv_version"
    else
        rm -rf "$uv_home"
        url="https://astral.sh/uv/$uv_version/install.sh"
        installer=$(curl -LsSf "$url" || wget -qO- "$url") &&
            printf '%s\n' "$installer" | UV_UNMANAGED_INSTALL="$uv_home/bin" sh
    fi
}

if ! command -v uv >/dev/null 2>&1; then
    if ! "$uv_home/bin/uv" --version >/dev/null 2>&1; then
        echo "Installing uv $uv_version into $root/.tools" >&2
        if ! install_uv >&2; then
            echo "Could not install uv. Install it (https://docs.astral.sh/uv/) and run this again." >&2
            exit 1
        fi
    fi
    export PATH="$PATH:$uv_home/bin" # Last, so that its python hides no other.
fi
