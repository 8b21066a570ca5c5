#!/bin/sh
# Unpacks what the cross builds of `make test-cross` need into FOLDER, from this system's Debian
# archive, and installs nothing: armhf/ has protobuf-c for 32-bit Arm, protobuf-c/ its source.
set -eu

mkdir -p "$1/lists/partial" "$1/protobuf-c"
cd "$1"
# shellcheck disable=SC2016  # apt fills in the fields.
apt-get indextargets --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Identifier: Packages' 'Origin: Debian' | sort -u | sed 's/.*/deb &\ndeb-src &/' >sources.list

private_apt() {
    apt-get -qq -o APT::Architecture=armhf -o APT::Architectures=armhf -o Dir::Cache="$PWD/cache" \
        -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$PWD/lists" -o Dir::State::Status=/dev/null "$@"
}

private_apt update
private_apt download libprotobuf-c1 libprotobuf-c-dev
private_apt source --download-only protobuf-c
for package in ./*.deb; do
    dpkg-deb --extract "$package" armhf
done
tar --extract --file protobuf-c_*.orig.tar.gz --directory protobuf-c --strip-components 1
