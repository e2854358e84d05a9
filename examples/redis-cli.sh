#!/bin/sh
# Send one picture to a pipeline and print its result, with redis-cli alone.
#
# Usage: sh redis-cli.sh redis://127.0.0.1:6379 PICTURE
set -eu
url=$1

# -x takes the last argument from standard input. The camera "shell" appears by itself.
# The id makes it a still picture, which is searched whole and answered even if it cannot be read.
entry=$(redis-cli -u "$url" -x XADD facestream:in:shell '*' lossless 1 id "$2" image <"$2")
redis-cli -u "$url" EXPIRE facestream:in:shell 60 >/dev/null

# Stream ids begin with the time in milliseconds, so the result comes after this one.
position=$((${entry%-*} - 1))
while reply=$(redis-cli -u "$url" --raw XREAD COUNT 1 BLOCK 60000 STREAMS facestream:results "$position") &&
    [ -n "$reply" ]; do
    # An entry's id is unique only within its camera.
    printf '%s\n' "$reply" | grep -F '"camera":"shell"' | grep -F "\"entry\":\"$entry\"" && exit
    position=$(printf '%s\n' "$reply" | sed -n 2p)
done
echo "$2: no result; is the pipeline running?" >&2
exit 1
