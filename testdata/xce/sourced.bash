#!/usr/bin/env bash
# sourced.bash SCRIPT TEST: uses the drop-in script as XCE's unit tests do, in a harsh shell.
# A test that finds something wrong exits with 99.
# shellcheck disable=SC2034 # The script reads the arrays.
set -euo pipefail
script=$1

# same GOT WANTED
same() {
    [[ $1 == "$2" ]] && return
    printf 'line %s: got %q, wanted %q\n' "${BASH_LINENO[0]}" "$1" "$2" >&2
    exit 99
}

# Runs a command in this shell, and sets `status`.
try() {
    status=0
    "$@" || status=$?
}

load() {
    # shellcheck source=/dev/null
    source "$script"
}

totals() {
    echo "$AGG_RESULT $AGG_TOTAL_RESOURCES $AGG_MISMATCHES $AGG_UNREACHABLE $AGG_REJECTED" \
        "${#AGG_FAILURE_LINES[@]} ${#AGG_RESOURCE_STATUS[@]}"
}

# Keeps the caller's settings in a file: a command substitution would hide `set -e`.
settings() {
    { set +o && shopt -p && trap -p && declare -p IFS PWD; } >"$1"
}

quiet() {
    same "${#VERDICT_RECORDS[@]}${#CONTROLLER_OBSERVED[@]}${#SCHEDULER_OBSERVED[@]}" 000
    same "${#SCHEDULER_CHECK_RESULTS[@]}${#APISERVER_CHECK_RESULTS[@]}${#APISERVER_OBSERVED[@]}" 000
    same "$VERDICT_FIELD_SEP" $'\x1f'
    for sign in - +; do
        set "${sign}euo" pipefail
        settings before
        load
        controller_values_match 1 1
        try aggregate_verdict >/dev/null
        settings after
        same "$(<after)" "$(<before)"
    done
    # shellcheck disable=SC2016 # Here $0 is the script, as if it were run.
    bash -c 'source "$0"' "$script" --help
}

matching() {
    local wanted injected observed
    while IFS='|' read -r wanted injected observed; do
        try controller_values_match "$injected" "$observed"
        same "$injected $observed $status" "$injected $observed $wanted"
    done <<'END'
0|8.5|8.500000
0|8.5|8.5004
1|8.5|8.5005
0|-007|-7.000000
0|1e3|1000.000000
0|.5|+0.5
0|0|-0.000000
1|0.0001|0.0004
1|0.0001|0
1|9007199254740993|9007199254740992
0|X86_64|X86_64
1|X86_64|x86_64
1|*|anything
0|a b|a b
1|0|
0||
END
    for observed in $'1\n' $'1\r' $'1\x1f'; do
        try controller_values_match 1 "$observed" 2>/dev/null
        same "$status" 1
    done
}

records() {
    build_verdict_record mem 8.5 accepted 1 '' 0 '' 1 'a *'
    build_verdict_record
}

failing() {
    try aggregate_verdict \
        "$(build_verdict_record mem 1 accepted 1 1.000000 1 1 1 1)" \
        "$(build_verdict_record io 2 accepted 1 '' yes 2 1 3)" \
        "$(build_verdict_record 'a[*]' 3 'rejected: unknown resource' '' '' '' '' '' '')"
    same "$(totals)" 'FAIL 3 2 1 1 4 3'
    same "${AGG_FAILURE_LINES[0]}" 'resource=io layer=controller status=MISMATCH injected=2 observed='
    same "${AGG_RESOURCE_STATUS[mem]} ${AGG_RESOURCE_STATUS[io]} ${AGG_RESOURCE_STATUS['a[*]']}" 'PASS FAIL FAIL'
    return "$status"
}

passing() {
    local good
    good=$(build_verdict_record mem 1 accepted 1 1 1 1 1 1)
    try aggregate_verdict "$good" '' $'a\tb' >/dev/null
    same "$status $(totals) ${AGG_RESOURCE_STATUS[$'a\tb']}" '1 FAIL 3 0 0 2 2 2 FAIL'
    aggregate_verdict "$good"
    same "$(totals) ${AGG_RESOURCE_STATUS[mem]}" 'PASS 1 0 0 0 0 1 PASS'
}

nothing() {
    : >empty.tsv
    build_verdict_records_from_tsv empty.tsv
    try aggregate_verdict "${VERDICT_RECORDS[@]}"
    same "$(totals)" 'FAIL 0 0 0 0 1 0'
    return "$status"
}

from_tsv() {
    printf 'mem\t1\taccepted\nio\t\taccepted\npg\t3\taccepted\nbogus\t4\trejected: no' >injection.tsv
    VERDICT_RECORDS=(stale)
    CONTROLLER_OBSERVED=([mem]=1.0 [io]='' [bogus]=4)
    SCHEDULER_CHECK_RESULTS=([mem]=MATCH [io]='UNREACHABLE: no line')
    SCHEDULER_OBSERVED=([mem]=1.00 [pg]=3)
    APISERVER_CHECK_RESULTS=([mem]='MISMATCH: injected=1 observed=2' [io]='')
    APISERVER_OBSERVED=([mem]=2)
    build_verdict_records_from_tsv injection.tsv
    same "$(printf '%s ' "${VERDICT_RECORDS[@]}" | tr '\037' '|')" \
        'mem|1|accepted|1|1.0|1|1.00|1|2 io||accepted|1||0||1| pg|3|accepted|0||0||0| bogus|4|rejected: no|0||0||0| '
    try build_verdict_records_from_tsv absent.tsv
    same "$status ${#VERDICT_RECORDS[@]}" '1 0'
}

# read_checks LAYER OBSERVED RESULTS: fills two arrays from a check file of the run in `run`.
read_checks() {
    local -n values=$2 results=$3
    local name observed result
    while IFS='|' read -r name _ observed result; do
        values["$name"]=$observed results["$name"]=$result
    done < <(tr '\t' '|' <"run/logs/$1-check-results.tsv")
}

replay() {
    local -A unused
    read_checks controller CONTROLLER_OBSERVED unused
    read_checks scheduler SCHEDULER_OBSERVED SCHEDULER_CHECK_RESULTS
    read_checks apiserver APISERVER_OBSERVED APISERVER_CHECK_RESULTS
    build_verdict_records_from_tsv run/logs/injection-results.tsv
    aggregate_verdict "${VERDICT_RECORDS[@]}"
}

no_binary() {
    local good real=$RESVERIFY_BIN
    good=$(build_verdict_record mem 1 accepted 1 1 1 1 1 1)
    for binary in ./absent true ''; do
        RESVERIFY_BIN=$real aggregate_verdict "$good" >/dev/null
        local RESVERIFY_BIN=$binary
        [[ -n $binary ]] || local PATH=$PWD
        try controller_values_match 1 1
        same "$status" 1
        try aggregate_verdict "$good"
        same "$status $(totals)" '1 FAIL 0 0 0 0 0 0'
    done
}

old_helpers() {
    INJECTED_VALUES[mem]=8.5 INJECTED_RESULTS[mem]=accepted CONTROLLER_CHECK_RESULTS[mem]=MATCH
    log mem is "${INJECTED_VALUES[mem]}" '%s\n'
    fail it is "${INJECTED_RESULTS[mem]}"
}

IFS=$'1e\x1f'
load
"$2"
