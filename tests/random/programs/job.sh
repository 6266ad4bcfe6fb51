#!/bin/bash
# The command behind every task. It runs until it is told to end, through a pipe in its own folder.
#
#   job NAME SHAPE
#
# Twins have the same command line, so each run draws a token, and puts it in the arguments of all its processes.
if [ $# = 2 ]; then
  folder=$(mktemp -d "jobs/$1.XXXXXX")
  exec "$0" "$1" "$2" "${folder#jobs/}"
fi
shape=$2 token=$3
# Claude Code keeps this in a file that is named after the task, and wakes nobody for it.
echo "$token" >&2
mkfifo "jobs/$token/orders"
exec 3<>"jobs/$token/orders"

part="exec -a $token-part sleep infinity" daemon="exec -a $token-daemon sleep infinity"
case $shape in
  stubborn) bash -c "trap '' TERM; $part" & ;;
  setsid) setsid bash -c "$part" &>/dev/null & ;;
  doublefork) (bash -c "$part" &>/dev/null &) ;;
  daemon) (setsid bash -c "$daemon" &>/dev/null &) ;;
  daemonwithoutput) (setsid bash -c "$daemon" &) ;;
  tmux) env -u TMUX tmux -f /dev/null -L "$token-daemon" new-session -d "$daemon" ;;
esac 3>&-
child=${!:-}

echo "${CODEX_TOOL_CALL_ID:-}" >"jobs/$token/ready"
[ "$shape" != brief ] || exit 0
while read -r order <&3 && [ "$order" = tick ]; do
  echo "tick of $token"
done
[ -z "$child" ] || kill -KILL "$child"
exit "$order"
