# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# For the checks of unmodified programs.

fail() {
	echo "$*"
	exit 1
}

# Runs a command alone and under the shim. The outputs must agree, and their last line must match
# the launches that the gate counted and scheduled.
same_under_the_shim() {
	local expected got
	expected=$("$@") || fail "$*: fails by itself: $expected"
	got=$(hetsched-ctl run --stats -- "$@" 2>"$SCRATCH/stats") ||
		fail "$*: fails under the shim: $got $(<"$SCRATCH/stats")"
	[ "$got" = "$expected" ] || fail "$*: prints \"$got\", and by itself \"$expected\""
	grep -qE ", ${got##*$'\n'}, " "$SCRATCH/stats" ||
		fail "$*: made ${got##*$'\n'}, but $(<"$SCRATCH/stats")"
	echo "${*:1:3}: $(<"$SCRATCH/stats")"
}

# Usage: judge WHAT FIGURE LEAST MOST. Fails if FIGURE, an awk expression, is out of range on a real
# card.
judge() {
	awk -v what="$1" -v least="$3" -v most="$4" -v lenient="${HETSCHED_GPU_DOUBLE:-}" "BEGIN {
		figure = $2; missed = !lenient && (figure < least || figure > most)
		printf \"%-44s %.3f  (%g to %g)%s\n\", what, figure, least, most,
			lenient ? \"  not judged\" : missed ? \"  MISSED\" : \"\"
		exit missed }"
}
