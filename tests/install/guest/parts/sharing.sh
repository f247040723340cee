# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# From built packages to two users who share the card with no prefix.
: "${build:?}"

# The ratio is 3 on an idle machine, and 1 with no scheduler.
alice_gets_more() {
	local alice bob
	alice=$(steps alice) bob=$(steps bob)
	eventually has_made bob $((bob + 60)) || return
	alice=$(($(steps alice) - alice)) bob=$(($(steps bob) - bob))
	echo "alice made $alice steps, and bob $bob"
	((alice > 2 * bob))
}

while read -r -u 3 command; do
	need "$command" inside env -C "$build/deb" sh -c "$command"
done 3< <(grep -v '^#' tests/install/guest/quick-start)

check "the socket is also in the folder for containers" inside test -S /run/hetsched/socket
start_job alice endless
start_job bob endless
need "both users' programs are tasks" eventually status_is '[gpu.tasks[].user] | sort == ["alice", "bob"]'
check "with shares of 3:1" eventually status_is '[gpu.shares[].asked] == [0.75, 0.25]'
check "which their progress shows" eventually alice_gets_more
check "neither has been warned of anything" same '' cat "${root:?}"/home/{alice,bob}/errors
end_jobs
