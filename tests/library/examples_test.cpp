// SPDX-License-Identifier: MIT
// The example programs against md5sum and coreutils' factor, and their command lines.
#include "support/examples.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <random>
#include <sstream>

namespace hetsched::test {
namespace {

using support::Words;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Words operator+(Words a, const Words &b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
}

struct Results : Examples, testing::WithParamInterface<std::string> {
    Results() {
        if (GetParam() == "opencl_as_on_a_gpu") {
            options.env["POCL_EXTRA_BUILD_FLAGS"] = "-DAS_ON_A_GPU";
        }
    }

    static Words where() {
        return GetParam() == "migrating" ? Words{"--force-migration"}
                                         : Words{"--on", GetParam() == "cpu" ? "cpu" : "opencl"};
    }
};

INSTANTIATE_TEST_SUITE_P(On, Results,
                         testing::Values("cpu", "opencl", "opencl_as_on_a_gpu", "migrating"),
                         [](const auto &run) { return run.param; });

TEST_P(Results, Md5FindsWordsThatMd5sumHashed) {
    const std::string letters = "abcdefghijklmnopqrstuvwxyz";
    const struct {
        std::string word;
        int length;
        std::string alphabet;
    } searches[] = {
        {"", 0, letters},
        {"q", 1, letters},
        {"aaaa", 4, letters},
        {"zzzz", 4, letters},
        {"bench", 5, letters},
        {"-9 9", 4, "0123456789- "},
        {"banana", 6, "bananabanana"},
        {"0110100110010110011", 19, "01"},
        {std::string(40, 'x') + "yxyyxyxxyyyxyxy", 55, "xy"},
        {std::string(55, 'k'), 55, "k"},
        {"жуки", 4, "абвгдежзиклмнопрсту"},
        {"é€a😀b€é", 7, "abé€😀"},
    };
    for (const auto &[word, length, alphabet] : searches) {
        const auto result = run(
            "md5", Words{md5sum(word), "--length", std::to_string(length), "--alphabet", alphabet} +
                       where());
        EXPECT_EQ(result.status, 0) << result.err;
        EXPECT_EQ(result.out, word + '\n');
    }
}

TEST_P(Results, Md5IsNotFooledByAHashThatOnlyBeginsRight) {
    std::string hash = md5sum("near");
    hash.back() = hash.back() == '0' ? '1' : '0';
    const auto result = run("md5", Words{hash, "--length", "4"} + where());
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, HasSubstr("not found"));
}

TEST_P(Results, FactorPrintsWhatCoreutilsDoes) {
    Words numbers{"0",
                  "1",
                  "2",
                  "+12",
                  "007",
                  " 15",
                  "49",
                  "209",
                  "211",
                  "44521",
                  "9223372036854775808",
                  "18446744073709551615",
                  "18446744030316425227", // a prime near the limit
                  std::to_string(4294967291ULL * 4294967291ULL)};
    // Where the vector code takes over, its quotients are largest and its rounding closest.
    for (const std::uint64_t prime : {16573, 16603, 16607, 16619, 16631, 16633}) {
        std::uint64_t cofactor = UINT64_MAX / prime;
        for (std::uint64_t divisor = 2; divisor < prime; ++divisor) {
            if (cofactor % divisor == 0) {
                --cofactor;
                divisor = 1;
            }
        }
        numbers.push_back(std::to_string(prime * cofactor));
    }
    std::mt19937_64 random(1);
    for (int bits = 4; bits <= 56; ++bits) {
        numbers.push_back(std::to_string(random() >> (64 - bits)));
    }
    const auto result = run("factor", numbers + where());
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.out, coreutils_factor(numbers));
}

TEST_P(Results, TheReadmesExampleGivesItsSum) {
    unsigned sum = 0;
    for (unsigned round = 0, factor = 1; round < 1000; ++round, factor *= 69069) {
        sum += factor * ((1U << 17) * ((1U << 18) - 1)); // times the sum of the indices
    }
    if (GetParam() == "migrating") {
        options.env["HETSCHED_FORCE_MIGRATION"] = "1";
    } else {
        for (const auto &unit : GetParam() == "cpu" ? Words{"opencl0", "opencl1"} : Words{"cpu"}) {
            host.must({"unit", "remove", unit});
        }
    }
    const auto result = run("recurrence", {});
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.out, std::to_string(sum) + '\n');
}

TEST_F(Examples, Md5TakesAnUpperCaseHashAndSaysNothingElse) {
    const auto result = run("md5", {"--length=3", "900150983CD24FB0D6963F7D28E17F72"});
    EXPECT_EQ(result.out, "abc\n");
    EXPECT_EQ(result.err, "");
}

TEST_F(Examples, WrongUsageIsExitTwoWithTheCause) {
    const std::string hash = md5sum("a");
    const struct {
        const char *program;
        Words words;
        const char *cause;
    } cases[] = {
        {"md5", {}, "one hash"},
        {"md5", {hash, hash, "--length", "1"}, "one hash"},
        {"md5", {hash}, "--length"},
        {"md5", {hash, "--length"}, "--length needs a value"},
        {"md5", {hash, "--length", "-1"}, "\"-1\""},
        {"md5", {hash, "--length", "14"}, "at most 13"},
        {"md5", {hash, "--length", "56", "--alphabet", "a"}, "at most 55"},
        {"md5", {hash, "--length", "28", "--alphabet", "é"}, "at most 27"},
        {"md5", {hash, "--length", "4294967297"}, "too much"},
        {"md5", {hash, "--length", "1", "--alphabet", ""}, "empty"},
        {"md5", {hash, "--length", "1", "--alphabet", "a\xc3"}, "UTF-8"},
        {"md5", {hash.substr(1), "--length", "1"}, "32 hexadecimal"},
        {"md5", {hash.substr(1) + 'g', "--length", "1"}, "32 hexadecimal"},
        {"factor", {}, "give a number"},
        {"factor", {""}, "not a whole number"},
        {"factor", {"6", "1e3"}, "\"1e3\""},
        {"factor", {"+"}, "not a whole number"},
        {"factor", {"-12"}, "-12"},
        {"factor", {"--", "-12"}, "\"-12\""},
        {"factor", {"18446744073709551616"}, "2^64 - 1"},
        {"factor", {"6", "--fast"}, "--fast"},
        {"factor", {"6", "--stats=no"}, "--stats takes no value"},
        {"factor", {"--state=", "6"}, "--state is empty"},
        {"factor", {"6", "10", "--state", host.dir().file("state")}, "one number"},
        {"factor", {"6", "--on", ""}, "empty item"},
        {"factor", {"6", "--on", "gpu9"}, "(cpu, opencl0, opencl1, fpga-sim)"},
        {"factor", {"6", "--on", "custom"}, "no code for custom"},
    };
    for (const auto &[program, words, cause] : cases) {
        const auto result = run(program, words);
        EXPECT_EQ(result.status, 2) << cause;
        EXPECT_EQ(result.out, "") << cause;
        EXPECT_THAT(result.err, HasSubstr(cause));
    }
    options.env["HETSCHED_FORCE_MIGRATION"] = "yes";
    EXPECT_EQ(run("factor", {"6"}).status, 2);
}

TEST_F(Examples, HelpGoesToStandardOutput) {
    for (const std::string program : {"md5", "factor"}) {
        const auto result = run(program, {"--help"});
        EXPECT_EQ(result.status, 0);
        EXPECT_THAT(result.out, StartsWith("Usage: hetsched-" + program));
    }
}

TEST_F(Examples, OutputThatIsLostIsAFailure) {
    options.prepare = [] { dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO); };
    const auto result = run("factor", {"6", "--on", "cpu"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("standard output"));
}

TEST_F(Examples, ATerminalShowsProgressAndIsLeftClean) {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    if (terminal < 0 || grantpt(terminal) != 0 || unlockpt(terminal) != 0) {
        GTEST_SKIP() << "there are no pseudo-terminals";
    }
    options.prepare = [&] { dup2(open(ptsname(terminal), O_WRONLY | O_NOCTTY), STDERR_FILENO); };
    EXPECT_EQ(run("md5", {md5sum("zzzz"), "--length", "4", "--on", "cpu"}).out, "zzzz\n");
    std::string shown;
    for (char byte = 0; read(terminal, &byte, 1) == 1;) {
        shown += byte;
    }
    close(terminal);
    EXPECT_THAT(shown, ContainsRegex("hetsched-md5: +[0-9.]+% on cpu"));
    EXPECT_THAT(shown, testing::EndsWith("\r\033[K"));
}

TEST_F(Examples, TheyRunWithTheEmbeddedHostAndWithNone) {
    for (const std::string &address : {std::string("embedded"), host.dir().file("missing.sock")}) {
        options.env["HETSCHED_HOST"] = address;
        const auto result = run("factor", {"1000036000099", "--force-migration", "--stats"});
        EXPECT_EQ(result.out, "1000036000099: 1000003 1000033\n") << result.err;
        EXPECT_GE(migrations(result), 6);
    }
}

TEST_F(Examples, WithoutOpenClTheyUseTheCpu) {
    support::write_file(host.dir().file("libOpenCL.so.1"), ""); // found first, and will not load
    options.env["LD_LIBRARY_PATH"] = host.dir().path();
    const auto result = run("factor", {"91", "--stats"});
    EXPECT_EQ(result.out, "91: 7 13\n");
    EXPECT_THAT(result.err, StartsWith("unit cpu:"));

    for (const std::string &address : {host.address(), std::string("embedded")}) {
        options.env["HETSCHED_HOST"] = address;
        const auto refused = run("factor", {"91", "--on", "opencl"});
        EXPECT_EQ(refused.status, 1);
        EXPECT_THAT(refused.err, HasSubstr("install"));
    }
}

TEST(TheLibrary, NeedsOnlyTheCompilersOwnLibraries) {
    std::istringstream lines(
        support::run({"readelf", "--dynamic", support::program("../lib/libhetsched.so")}).out);
    int needed = 0;
    for (std::string line; std::getline(lines, line);) {
        if (line.find("(NEEDED)") != std::string::npos) {
            ++needed;
            EXPECT_THAT(
                line,
                ContainsRegex("\\[(ld-linux|lib(c|m|dl|pthread|stdc\\+\\+|gcc_s|[a-z]+san)\\.)"));
        }
    }
    EXPECT_GT(needed, 0);
}

TEST(TheLibrary, ExportsOnlyThePublicApi) {
    const auto symbols = support::run({"nm", "--dynamic", "--defined-only", "--demangle",
                                       support::program("../lib/libhetsched.so")})
                             .out;
    EXPECT_THAT(symbols, HasSubstr("hetsched_acquire"));
    EXPECT_THAT(symbols, Not(HasSubstr("detail::")));
    std::istringstream lines(symbols);
    for (std::string line; std::getline(lines, line);) {
        EXPECT_THAT(line,
                    ContainsRegex("^[0-9a-f]+ . ([a-z ]+ for )?(hetsched_|HETSCHED_|hetsched::"
                                  "(Error|Options|Report|cuda|fpga|opencl|units|untyped))"));
    }
}

} // namespace
} // namespace hetsched::test
