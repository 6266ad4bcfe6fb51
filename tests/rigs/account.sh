#!/usr/bin/env bash
# Inside the sandbox, runs a command as an ordinary account named dev, to which an sshd of its own can log in.
# As root, sshd would need a second account, which a user namespace does not have.
#
#   account.sh [--mount --keep-caps] COMMAND [ARG...]
#
# With those options, another rig that mounts can run inside it.
set -euo pipefail
[ "${TRUEIDLE_SANDBOX:-}" = 1 ]

echo "dev:*:1000:1000::$HOME:/bin/bash" >/tmp/passwd
mount --bind /tmp/passwd /etc/passwd
mount -t tmpfs tmpfs /etc/ssh
exec unshare --map-user=1000 --map-group=1000 "$@"
