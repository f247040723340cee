# SPDX-License-Identifier: MIT
# The policy, for user space. Kbuild compiles the same files into the module.
hetsched_library(policy
  SOURCES admin.c allow.c balance.c bucket.c budget.c charge.c defer.c dispatch.c evict.c fair.c
    gap.c grant.c group.c index.c job.c list.c memory.c overlap.c party.c pick.c place.c preempt.c
    request.c rule.c sharer.c slice.c state.c task.c throttle.c tick.c user/rbtree.c wait.c
    watch.c
  LINKS abi bsd-headers)
set_target_properties(policy PROPERTIES UNITY_BUILD OFF)
