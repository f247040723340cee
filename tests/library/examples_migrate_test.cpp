// SPDX-License-Identifier: MIT
// Each example, moving at every checkpoint. Small enough to run under emulation.
#include "support/examples.hpp"

namespace hetsched::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const auto scheduled_everywhere = AllOf(HasSubstr("unit cpu:"), HasSubstr("unit opencl0:"),
                                        HasSubstr("unit opencl1:"), Not(HasSubstr("unscheduled")));

TEST_F(Examples, Md5FindsTheWordWhileMigrating) {
    const auto result =
        run("md5", {md5sum("word"), "--length", "4", "--force-migration", "--stats"});
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.out, "word\n");
    EXPECT_THAT(result.err, scheduled_everywhere);
    EXPECT_GE(migrations(result), 6);
}

TEST_F(Examples, FactorAgreesWithCoreutilsWhileMigrating) {
    const std::string number = std::to_string(13 * 20011LL * 1000003 * 10000019);
    options.env["HETSCHED_FORCE_MIGRATION"] = "1";
    const auto result = run("factor", {number, "--stats"});
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.out, coreutils_factor({number}));
    EXPECT_THAT(result.err, scheduled_everywhere);
    EXPECT_GE(migrations(result), 6);
}

} // namespace
} // namespace hetsched::test
