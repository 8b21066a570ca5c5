#!/bin/sh
# Installs those of the named Debian or Ubuntu packages that are missing, and says so.
set -eu

have() {
    command -v "$1" >/dev/null
}

if ! have apt-get || ! have dpkg-query; then
    echo "There is no apt here, so install your system's equivalents of these if need be: $*" >&2
    exit 0
fi

missing=
for package in "$@"; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
        grep -qx installed || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" -eq 0 ]; then
    sudo=
elif have sudo; then
    sudo=sudo
else
    echo "Packages are missing and there is no sudo. As root, run: apt-get install$missing" >&2
    exit 1
fi

echo "Installing missing packages${sudo:+ with sudo}:$missing"
# One unreachable source fails the update, though the others may have all that is needed.
$sudo apt-get -qq update || true
# shellcheck disable=SC2086  # $missing is a list of words.
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $missing
