# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# TAP for the scripts that test installations and Slurm.

tests_run=${tests_run:-0} tests_failed=0

# check TITLE COMMAND...: the command's output is shown only if it fails.
check() {
	local log status=0
	log=$(mktemp)
	"${@:2}" >"$log" 2>&1 || status=$?
	tests_run=$((tests_run + 1))
	if [ "$status" = 0 ]; then
		echo "ok $tests_run $1"
	else
		sed 's/^/# /' "$log"
		echo "not ok $tests_run $1"
		tests_failed=$((tests_failed + 1))
	fi
	rm -f "$log"
}

# need TITLE COMMAND...: as check, where there is no use in going on after a failure.
need() {
	local before=$tests_failed
	check "$@"
	[ "$tests_failed" = "$before" ] || exit 1
}

# skip TITLE REASON
skip() {
	echo "ok $((++tests_run)) $1 # SKIP $2"
}

finish() {
	[ "$tests_failed" = 0 ]
}

fails() { ! "$@"; }

# same TEXT COMMAND...: the command succeeds, and prints exactly TEXT.
same() {
	local got
	got=$("${@:2}") && [ "$got" = "$1" ] && return
	printf 'wanted: %s\n   got: %s\n' "$1" "$got"
	return 1
}

# says PATTERN COMMAND...: the command succeeds, and a line of either output matches.
says() {
	local got
	got=$("${@:2}" 2>&1) && grep -qE -- "$1" <<<"$got" && return
	printf 'no success with /%s/ in: %s\n' "$1" "$got"
	return 1
}

eventually() {
	local deadline=$((SECONDS + ${patience:-120}))
	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || { "$@"; return; }
		sleep 0.2
	done
}
