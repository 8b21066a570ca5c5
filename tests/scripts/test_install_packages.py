"""The package installer, on a PATH that holds only stand-ins for the system's commands."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "install_packages.sh"

APT = {"apt-get": 'echo "apt-get $*"', "dpkg-query": '[ "$3" = present ] && echo installed'}
ROOT = {"id": "echo 0"}
USER = {"id": "echo 1000"}
SUDO = {"sudo": 'printf "sudo "; exec "$@"'}


@pytest.fixture
def install(tmp_path):
    def run(commands, *packages):
        for name in ("env", "grep"):
            (tmp_path / name).symlink_to(shutil.which(name))
        for name, body in commands.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        return subprocess.run(
            [SCRIPT, *packages], env={"PATH": tmp_path}, capture_output=True, text=True, check=False
        )

    return run


def test_silent_when_nothing_is_missing(install):
    result = install(APT | USER, "present")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(("who", "command"), [(ROOT, "apt-get"), (USER, "sudo apt-get")])
def test_installs_only_what_is_missing(install, who, command):
    notice, *_, last = install(APT | SUDO | who, "present", "absent").stdout.splitlines()
    assert notice.startswith("Installing missing packages")
    assert last == f"{command} -qq install --no-install-recommends absent"


def test_fails_when_apt_does(install):
    assert install(APT | ROOT | {"apt-get": "exit 100"}, "absent").returncode == 100


def test_names_the_command_when_there_is_no_sudo(install):
    result = install(APT | USER, "absent")
    assert result.returncode == 1
    assert "apt-get install absent" in result.stderr


def test_lets_the_build_go_on_when_there_is_no_apt(install):
    result = install(USER, "absent")
    assert result.returncode == 0
    assert "no apt" in result.stderr
    assert "absent" in result.stderr
