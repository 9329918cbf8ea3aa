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

# Sets `apt` to an apt-get for Debian 13's packages and sources, whatever the host runs. Its state
# is private, in the current folder.
pin_debian_13() {
    local mirror key=/usr/share/keyrings/debian-archive-keyring.gpg type
    as_root apt-get -qq update
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | sed -n 1p)
    mkdir -p lists/partial
    for type in deb deb-src; do echo "$type [signed-by=$key] $mirror trixie main"; done >sources.list
    apt=(apt-get -qq -o APT::Sandbox::User=root -o Dir::Etc::sourcelist="$PWD/sources.list"
        -o Dir::Etc::sourceparts=- -o Dir::State::lists="$PWD/lists"
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
    "${apt[@]}" update
}
