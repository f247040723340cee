# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the prolog sets $here
# Adds our plugin to Slurm's. slurm.conf cannot do that without replacing the site's plugstack.conf.
# Each slurmstepd reads that file anew, so what a job's prolog adds is in time for its first step.

# with_includes FILE [DEPTH]: prints its lines and those of the files that it includes, without
# comments, and with absolute paths after "include".
with_includes() {
	local text pattern file
	[ -f "$1" ] && ((${2:-0} < 8)) && text=$(sed 's/#.*//' "$1") || return 0
	echo "$text"
	while read -r _ pattern _; do
		[[ $pattern = /* ]] || pattern=${1%/*}/$pattern
		echo "include $pattern"
		for file in $pattern; do
			with_includes "$file" $((${2:-0} + 1))
		done
	done < <(grep -iE '^\s*include\s' <<<"$text")
}

# add_plugin SLURM_CONF: makes plugstack.conf if there is none, or else a file in a folder that it
# includes. No file that exists is changed. Says why if it fails.
add_plugin() {
	local stack lines folder file line="include $here/plugstack.conf"
	stack=$(with_includes "$1" | sed -nE 's/(^|.*\s)PlugStackConfig\s*=\s*"?([^" \t\r]+).*/\2/Ip' | tail -n 1)
	[[ $stack = /* ]] || stack=${1%/*}/${stack:-plugstack.conf}
	lines=$(with_includes "$stack")
	[[ $lines != *hetsched-spank.so* ]] || return 0

	folder=$(sed -nE 's,^include (/[^*?[]*)/\*(\.conf)?$,\1,p' <<<"$lines" | head -n 1)
	file=${folder:+$folder/hetsched-plugin.conf} file=${file:-$stack}
	if (set -o noclobber && echo "$line" >"$file") 2>/dev/null; then
		log notice "made $file, so that Slurm loads our plugin"
	elif ! grep -qsxF "$line" "$file"; then # another prolog may just have made it
		echo "add the line '$line' to $stack"
		return 1
	fi
}
