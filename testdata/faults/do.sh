#!/bin/sh
# Runs the commands in $1, which a test writes, with these words to hand.

# Prints the line that says that the layer holds $1, or else the injected value.
show() {
    printf 'host=%s name=%s value=%s\n' "${WORKER:-resverify-worker}" "${RESOURCE:-mem}" "${1:-$VALUE}"
}

# Waits until the file $1 exists.
await() {
    until [ -e "$1" ]; do sleep 0.01; done
}

# Waits until the history has the text $1.
recorded() {
    until grep -qF -- "$1" history.jsonl; do sleep 0.01; done
}

# Waits until a check has begun. The history has each command's text too, but with its quotes escaped.
checking() {
    recorded '"check_started":'
}

# Waits until resverify has read the value $1.
seen() {
    recorded "{\"value\":\"$1\"}"
}

# Says that the component is ready, and stays.
serve() {
    echo ready
    exec sleep 3600
}

# Starts a process that is hard to end: no child of ours, in its own session, deaf to signals.
daemon() {
    (setsid sh -c 'trap "" TERM INT HUP; sleep 3600 & : > daemon; exec sleep 3600' &)
    await daemon
}

# Prints $1 bytes and no newline.
filler() {
    head -c "$1" /dev/zero | tr '\0' x
}

mkdir -p app
eval "$1"
