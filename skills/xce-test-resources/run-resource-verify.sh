#!/usr/bin/env bash
# Verifies that the values an XCE worker reports reach the controller, scheduler and apiserver.
#
# Run, it becomes `resverify run -t xce`. Sourced, it runs nothing and offers the verdict's
# functions to unit tests. They ask resverify too, so no rule is written here. Needs bash 4.4.

declare -g VERDICT_FIELD_SEP=$'\x1f'
declare -ga VERDICT_RECORDS=()
# shellcheck disable=SC2034 # Unit tests fill them.
declare -gA INJECTED_VALUES=() INJECTED_RESULTS=() CONTROLLER_CHECK_RESULTS=()
declare -gA CONTROLLER_OBSERVED=()
declare -gA SCHEDULER_CHECK_RESULTS=() SCHEDULER_OBSERVED=()
declare -gA APISERVER_CHECK_RESULTS=() APISERVER_OBSERVED=()

# log TEXT...
log() {
    local IFS=' '
    printf '[xce-test-resources] %s\n' "$*"
}

# fail TEXT...: ends the shell with status 1.
fail() {
    local IFS=' '
    _resverify_complain "FAIL: $*"
    exit 1
}

# controller_values_match INJECTED OBSERVED: status 0 on a match.
controller_values_match() {
    local sep=$VERDICT_FIELD_SEP
    local layer=${sep}1$sep${2-}
    _resverify_judge "value$sep${1-}${sep}accepted$layer$layer$layer" >/dev/null
}

# build_verdict_record NAME INJECTED STATUS C_OK C_OBS S_OK S_OBS A_OK A_OBS
build_verdict_record() {
    local IFS=$VERDICT_FIELD_SEP
    local fields=("${1-}" "${2-}" "${3-}" "${4-}" "${5-}" "${6-}" "${7-}" "${8-}" "${9-}")
    printf '%s\n' "${fields[*]}"
}

# build_verdict_records_from_tsv FILE: fills VERDICT_RECORDS from an injection-results.tsv.
build_verdict_records_from_tsv() {
    local line name value status controller scheduler apiserver
    VERDICT_RECORDS=()
    if [[ ! -r ${1-} || -d ${1-} ]]; then
        _resverify_complain "FAIL: cannot read the injection results: ${1-}"
        return 1
    fi
    while IFS= read -r line || [[ -n $line ]]; do
        [[ -n $line ]] || continue
        # `read` would take two tabs for one, and lose an empty field.
        IFS=$VERDICT_FIELD_SEP read -r name value status _ <<<"${line//$'\t'/$VERDICT_FIELD_SEP}"
        controller=(0 '') scheduler=(0 '') apiserver=(0 '')
        if [[ $status == accepted && -n $name ]]; then
            if [[ -n ${CONTROLLER_OBSERVED[$name]+set} ]]; then
                controller=(1 "${CONTROLLER_OBSERVED[$name]}")
            fi
            if [[ ${SCHEDULER_CHECK_RESULTS[$name]-UNREACHABLE:} != UNREACHABLE:* ]]; then
                scheduler=(1 "${SCHEDULER_OBSERVED[$name]-}")
            fi
            if [[ ${APISERVER_CHECK_RESULTS[$name]-UNREACHABLE:} != UNREACHABLE:* ]]; then
                apiserver=(1 "${APISERVER_OBSERVED[$name]-}")
            fi
        fi
        VERDICT_RECORDS+=("$(build_verdict_record "$name" "$value" "$status" \
            "${controller[@]}" "${scheduler[@]}" "${apiserver[@]}")")
    done <"$1"
}

# aggregate_verdict RECORD...: prints the FAILURE, VERDICT and closing lines, sets the AGG_
# variables, and returns 0 on PASS and 1 otherwise.
# shellcheck disable=SC2034 # The caller reads them.
aggregate_verdict() {
    declare -g AGG_RESULT=FAIL AGG_TOTAL_RESOURCES=0 AGG_MISMATCHES=0 AGG_UNREACHABLE=0 AGG_REJECTED=0
    declare -ga AGG_FAILURE_LINES=()
    declare -gA AGG_RESOURCE_STATUS=()
    local lines line record name result=FAIL
    local counts='^VERDICT resources=([0-9]+) .* mismatches=([0-9]+) unreachable=([0-9]+) rejected=([0-9]+) '
    local -A failed=()

    lines=$(_resverify_judge "$@") && result=PASS
    [[ -n $lines ]] || return 1
    printf '%s\n' "$lines"
    while IFS= read -r line; do
        line=${line#*] }
        if [[ $line == 'FAILURE: '* ]]; then
            line=${line#FAILURE: }
            AGG_FAILURE_LINES+=("$line")
            failed[${line%% layer=*}]=1
        elif [[ $line =~ $counts ]]; then
            AGG_TOTAL_RESOURCES=${BASH_REMATCH[1]} AGG_MISMATCHES=${BASH_REMATCH[2]}
            AGG_UNREACHABLE=${BASH_REMATCH[3]} AGG_REJECTED=${BASH_REMATCH[4]}
        fi
    done <<<"$lines"

    for record; do
        name=${record%%"$VERDICT_FIELD_SEP"*}
        [[ -n $name ]] || continue
        # A FAILURE line may show an odd name escaped, so such a record is judged by itself.
        if [[ $name == *[![:alnum:]_.-]* ]] && ! _resverify_judge "$record" >/dev/null; then
            failed[resource=$name]=1
        fi
        if [[ -n ${failed[resource=$name]-} ]]; then
            AGG_RESOURCE_STATUS[$name]=FAIL
        else
            AGG_RESOURCE_STATUS[$name]=PASS
        fi
    done
    AGG_RESULT=$result
    [[ $result == PASS ]]
}

# _resverify_judge RECORD...: prints the verdict's lines, if there is one. Status 0 on PASS, else 1.
_resverify_judge() {
    local binary record fields input='' output line status=0 result=''
    binary=$(_resverify_binary) || return 1
    for record; do
        if [[ $record == *[$'\n\r']* ]]; then
            _resverify_complain 'FAIL: a record holds a line break'
            return 1
        fi
        # Fields that are left out at the end are empty.
        fields=${record//[!$VERDICT_FIELD_SEP]/}
        while ((${#fields} < 8)); do
            record+=$VERDICT_FIELD_SEP fields+=$VERDICT_FIELD_SEP
        done
        input+=$record$'\n'
    done
    # A unit test's verdicts have no place in the summary of a CI job.
    output=$(
        unset GITHUB_ACTIONS GITHUB_STEP_SUMMARY
        exec "$binary" check -t xce --records - <<<"$input"
    ) || status=$?
    while IFS= read -r line; do
        case ${line#'[xce-test-resources] '} in
        'VERDICT '*) result=${line##*result=} ;;&
        'FAILURE: '* | 'VERDICT '* | 'PASS: '* | 'FAIL: '*) printf '%s\n' "$line" ;;
        esac
    done <<<"$output"
    [[ -n $result ]] || _resverify_complain "FAIL: $binary gave no verdict"
    [[ $status == 0 && $result == PASS ]]
}

# Prints the path of resverify, or says how to get it.
_resverify_binary() {
    local found
    if found=$(type -P -- "${RESVERIFY_BIN:-resverify}") && [[ -f $found && -x $found ]]; then
        printf '%s\n' "$found"
        return 0
    fi
    if [[ -n ${RESVERIFY_BIN-} ]]; then
        _resverify_complain "FAIL: resverify binary missing: $RESVERIFY_BIN (from RESVERIFY_BIN)"
    else
        _resverify_complain 'FAIL: resverify not found on PATH'
    fi
    _resverify_complain "install it with 'cargo install --locked --path .' in a checkout of resverify," \
        'and put it on PATH or name it in RESVERIFY_BIN'
    return 1
}

_resverify_complain() {
    printf '[xce-test-resources] %s\n' "$@" >&2
}

_resverify_usage() {
    printf '%s\n' "\
Usage: run-resource-verify.sh [--keep-running] [--dir DIR] [NAME=VALUE ...]

Deploys XCE, joins a synthetic worker, injects the values once, and checks that each arrives at
the controller, the scheduler and the apiserver. With no pairs, it injects
r15m=1.5 pg=2.5 ls=3.5 it=4.5 swp=5.5 io=6.5 tmp=7.5 mem=8.5 cpuf=9.5

Options:
  --dir DIR       The run directory, made if missing. The logs and TSV files are in DIR/logs
  --keep-running  Leave the daemons running, until 'resverify stop DIR'
  -h, --help      Print this
The options of 'resverify run --help' work too, such as --timeout and --workers.

Variables (an empty one means its default):
  XCE_RESVERIFY_REPO           The XCE checkout [three folders above this script's]
  XCE_RESVERIFY_TOP            The run directory, unless --dir is given [/tmp/xce-resverify.XXXXXX]
  XCE_RESVERIFY_BUILD_DIR      Where XCE was built [REPO/src/xce.build]
  XCE_RESVERIFY_BIN            The controller [BUILD_DIR/controller/xce_controller]
  XCE_RESVERIFY_SCHED_BIN      The scheduler [BUILD_DIR/scheduler/xce_scheduler]
  XCE_RESVERIFY_APISERVER_BIN  The apiserver [/tmp/apiserver]
  XCE_RESVERIFY_XT             The test client [BUILD_DIR/controller/xce_test]
  XCE_RESVERIFY_PEERS          The controllers, as HOST:PORT joined by commas [localhost:9991]
  RESVERIFY_BIN                resverify, which does the work [found on PATH]

Exit codes: 0 PASS, 1 FAIL or an error, 2 a bad argument, 130 SIGINT, 143 SIGTERM"
}

_resverify_main() {
    local argument binary folder=.
    for argument; do
        if [[ $argument == -h || $argument == --help ]]; then
            _resverify_usage
            exit
        fi
    done
    binary=$(_resverify_binary) || exit 1
    if [[ -z ${XCE_RESVERIFY_REPO-} ]]; then
        [[ $0 != */* ]] || folder=${0%/*}
        XCE_RESVERIFY_REPO=$(CDPATH='' cd -- "$folder/../../.." && pwd) || exit 1
        export XCE_RESVERIFY_REPO
    fi
    # Only a name, so that a refused argument or a --dir leaves no empty folder.
    XCE_RESVERIFY_TOP=${XCE_RESVERIFY_TOP:-$(mktemp -u /tmp/xce-resverify.XXXXXX 2>/dev/null)}
    export XCE_RESVERIFY_TOP
    exec "$binary" run -t xce "$@"
}

# Only a file that is being sourced can return.
if ! (return 0 2>/dev/null); then
    _resverify_main "$@"
fi
