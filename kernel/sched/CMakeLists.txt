# SPDX-License-Identifier: MIT
# The policy, for user space. Kbuild compiles the same files into the module.
hetsched_library(policy
  SOURCES admin.c allow.c attach.c backlog.c balance.c bucket.c budget.c charge.c claim.c contend.c
    defer.c dispatch.c evict.c exchange.c fair.c fault.c footprint.c gap.c grant.c group.c index.c
    job.c list.c memory.c outsider.c overlap.c party.c pattern.c pick.c place.c preempt.c quota.c
    reclaim.c remainder.c request.c room.c rule.c setup.c sharer.c slack.c slice.c state.c tally.c
    task.c throttle.c tick.c total.c turn.c user.c user/rbtree.c wait.c watch.c
  LINKS abi bsd-headers)
set_target_properties(policy PROPERTIES UNITY_BUILD OFF)
