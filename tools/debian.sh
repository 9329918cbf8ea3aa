# Sourced by the other scripts.

is_debian() { grep -qsE '^(12|13)\b' /etc/debian_version && grep -qsx ID=debian /etc/os-release; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Installs those of the given packages that are missing.
install_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${Status}' "$package" 2>/dev/null) == *' installed' ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}
