# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Paths, messages and locks for the scripts in tests/vm.

vm_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
checkout=${vm_dir%/tests/vm}
# shellcheck disable=SC2034 # the other files use it
cache=$(realpath -m "${HETSCHED_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hetsched}")

say() {
	printf '%s: %s\n' "tests/vm/${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit "${failure_status:-1}"
}

die_usage() {
	say "$@"
	say "see --help"
	exit 2
}

# Prints the script's opening comment.
print_help() {
	sed -n '/^# shellcheck/d; 3,/^[^#]/s/^# \{0,1\}//p' "$0"
}

need_packages() {
	env -u MAKEFLAGS make -sC "$checkout" packages PACKAGES="$*" || die "cannot install: $*"
}

# A short name for whatever is on standard input.
digest() {
	sha256sum | cut -c1-12
}

# locked FILE COMMAND...: runs COMMAND while nobody else holds FILE.
locked() {
	local file=$1 lock
	shift
	mkdir -p "${file%/*}"
	{
		flock "$lock"
		"$@"
	} {lock}>"$file"
	local status=$?
	exec {lock}>&-
	return "$status"
}

# cached DIR COMMAND...: has COMMAND fill the empty DIR, unless that was done before. The
# stamp comes last, so whatever an interrupted attempt left behind is never used.
cached() {
	[ -e "$1/.complete" ] || locked "$1.lock" fill_cache "$@"
}

fill_cache() {
	local dir=$1
	shift
	[ ! -e "$dir/.complete" ] || return 0
	rm -rf "$dir"
	mkdir -p "$dir"
	"$@"
	touch "$dir/.complete"
}

# logged FILE COMMAND...: appends COMMAND's output to FILE, and shows its end on failure.
logged() {
	local log=$1
	shift
	"$@" >>"$log" 2>&1 </dev/null && return
	tail -n 40 "$log" >&2
	die "this failed: $* (the whole log is $log)"
}
