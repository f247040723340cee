# SPDX-License-Identifier: MIT
# The policy, for user space. Kbuild compiles the same files into the module.
hetsched_library(policy
  SOURCES admin.c balance.c dispatch.c evict.c fair.c group.c index.c list.c memory.c place.c
    preempt.c request.c rule.c slice.c state.c task.c user/rbtree.c wait.c watch.c
  LINKS abi bsd-headers)
set_target_properties(policy PROPERTIES UNITY_BUILD OFF)
