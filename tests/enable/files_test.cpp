// SPDX-License-Identifier: MIT
// What `enable`, `disable` and the package's scripts do to files.
#include "enable/scratch_root.hpp"

#include <sys/stat.h>
#include <unistd.h>

namespace hetsched::test {
namespace {

const std::string layer = "/var/lib/hetsched-loader/lib/libhetsched-opencl.so";

/// The parameter is who undoes `enable`.
struct Undo : ScratchRoot, testing::WithParamInterface<std::string> {
    void undo() const {
        if (GetParam() == "disable") {
            must("disable");
            return;
        }
        if (fs::exists(at(own))) {
            put(std::string(own) + "/source", "/usr/lib/hetsched\n");
        }
        const Result result = run({"packaging/debian/hetsched.postrm", "purge"},
                                  {.env = {{"DPKG_ROOT", root}, {"PATH", "/usr/sbin:/usr/bin"}}});
        EXPECT_EQ(result.status, 0) << result.err;
    }

    /// The script leaves ldconfig to keep its notes.
    [[nodiscard]] Listing files() const {
        Listing all = listing();
        if (GetParam() != "disable") {
            all.erase("/var/cache/ldconfig/aux-cache");
        }
        return all;
    }
};

TEST_P(Undo, RestoresFilesAsPeopleSaveThem) {
    for (const std::string contents : {"", "A=1\n", "A=1", "A=1\r\nB=2\r\n", "A=\xff\r\n\n\n#"}) {
        put("/etc/environment", contents);
        put("/etc/ld.so.conf", "/opt/lib\r\n" + system);
        put("/etc/pam.d/sudo", "session required pam_limits.so\n" + contents);
        fs::permissions(at("/etc/environment"), fs::perms(0640));
        ASSERT_TRUE(geteuid() != 0 || chown(at("/etc/environment").c_str(), 61001, 61001) == 0);
        ldconfig();
        const Listing before = files();
        must("enable");
        EXPECT_HAS(get("/etc/environment"), "\nOPENCL_LAYERS=" + layer + '\n');
        EXPECT_TRUE(get("/etc/environment").starts_with(contents));
        EXPECT_EQ(fs::status(at("/etc/environment")).permissions(), fs::perms(0640));
        undo();
        EXPECT_EQ(differences(files(), before), "");
    }
}

TEST_P(Undo, KeepsOthersLaterEdits) {
    put("/etc/pam.d/sudo", "session required pam_limits.so");
    must("enable");
    std::string environment = get("/etc/environment");
    environment.insert(environment.find("# END"), "INSIDE=1\n");
    put("/etc/environment", "ABOVE=1\n" + environment + "BELOW=1");
    put("/etc/pam.d/sudo", get("/etc/pam.d/sudo") + "# later\n");
    put("/etc/systemd/system.conf.d/theirs.conf", "");
    put("/usr/local/lib/libm.so.6", get(system + "/libm.so.6"));
    ldconfig();
    undo();
    EXPECT_EQ(get("/etc/environment"), "ABOVE=1\nINSIDE=1\nBELOW=1");
    EXPECT_EQ(get("/etc/pam.d/sudo"), "session required pam_limits.so\n# later\n");
    EXPECT_TRUE(fs::exists(at("/etc/systemd/system.conf.d/theirs.conf")));
    EXPECT_HAS(ldconfig({"-p"}), "/usr/local/lib/libm.so.6");
    EXPECT_LACKS(ldconfig({"-p"}), "hetsched");
}

TEST_P(Undo, WorksWhenSomeOfOurFilesAreGone) {
    remove_driver(system);
    install_driver("/usr/local/lib", "550");
    fs::create_directories(at("/var/lib"));
    ldconfig();
    const Listing before = files();
    for (const char *gone : {own, "/etc/ld.so.conf.d/00-00-hetsched.conf", "/etc/environment"}) {
        must("enable");
        fs::remove_all(at(gone));
        undo();
        EXPECT_EQ(differences(files(), before), "") << gone;
    }
}

INSTANTIATE_TEST_SUITE_P(, Undo, testing::Values("disable", "postrm"),
                         [](const auto &one) { return one.param; });

using Files = ScratchRoot;

TEST_F(Files, BothCommandsSayWhatTheyChangeAndMayBeRepeated) {
    const Listing before = listing();
    EXPECT_EQ(must("disable"), "Disabled already; nothing changed.\n");
    EXPECT_EQ(ctl({"enable", "--refresh"}).out, "");
    EXPECT_EQ(differences(listing(), before), "");

    const std::string said = ctl({"enable"}, {.prepare = [] { umask(077); }}).out;
    EXPECT_HAS(said, "created " + at("/etc/environment\n"));
    EXPECT_HAS(said, "changed " + at("/etc/ld.so.cache\n"));
    EXPECT_HAS(said, "log in again");
    for (const auto &entry : fs::recursive_directory_iterator(at("/var/lib"))) {
        EXPECT_NE(entry.status().permissions() & fs::perms::others_read, fs::perms::none) << entry;
    }
    const Listing enabled = listing();
    EXPECT_EQ(must("enable"), "Enabled already; nothing changed.\n");
    EXPECT_EQ(differences(listing(), enabled), "");

    EXPECT_HAS(must("disable"), "removed " + at("/etc/environment\n"));
    EXPECT_EQ(differences(listing(), before), "");
}

TEST_F(Files, AnEmptyRootIsEmptyAgain) {
    fs::remove_all(root);
    fs::create_directory(root);
    EXPECT_HAS(must("enable"), "there is no driver");
    must("enable");
    must("disable");
    EXPECT_EQ(differences(listing(), Listing()), "");
}

TEST_F(Files, LinksStayAndNeverLeadOutOfTheRoot) {
    const std::string outside = dir.file("outside");
    fs::create_directory(outside);
    write_file(outside + "/environment", "OUTSIDE=1\n");
    put(outside + "/environment", "INSIDE=1\n");
    put_link("/etc/environment", outside + "/environment");
    put_link("/etc/systemd", outside);
    put_link("/etc/environment.d", "../../outside");
    put_link("/var/lib", outside + "/lib");
    const Listing before = listing();
    must("enable");
    EXPECT_TRUE(fs::is_symlink(at("/etc/environment")));
    EXPECT_HAS(get(outside + "/environment"), "INSIDE=1\n# BEGIN");
    EXPECT_HAS(get("/outside/zz-hetsched.conf"), layer);
    EXPECT_EQ(read_file(outside + "/environment"), "OUTSIDE=1\n");
    EXPECT_EQ(std::distance(fs::directory_iterator(outside), {}), 1);
    must("disable");
    EXPECT_EQ(differences(listing(), before), "");
}

TEST_F(Files, OthersLayersStayBehindOurs) {
    put("/etc/environment", "export OPENCL_LAYERS=\"/a.so:/b.so\"\r\n# OPENCL_LAYERS=/no.so\n");
    put("/etc/security/pam_env.conf", "OCL_ICD_FILENAMES DEFAULT=/icd.so\n");
    put("/etc/systemd/system.conf",
        "[Manager]\nDefaultEnvironment=A=1 \\\n 'OPENCL_LAYERS=/c d.so'");
    put("/usr/lib/environment.d/50.conf", "OPENCL_LAYERS=${OPENCL_LAYERS:+$OPENCL_LAYERS:}/e.so\n");
    must("enable");
    EXPECT_HAS(get("/etc/environment"), "\nOPENCL_LAYERS=" + layer + ":/a.so:/b.so\n");
    EXPECT_HAS(get("/etc/environment"), ".next:/icd.so\n");
    EXPECT_HAS(get("/etc/systemd/system.conf.d/zz-hetsched.conf"),
               "[Manager]\nDefaultEnvironment=\"OPENCL_LAYERS=" + layer + ":/c d.so\"\n");
    EXPECT_HAS(get("/etc/environment.d/zz-hetsched.conf"),
               "\nOPENCL_LAYERS=\"" + layer + ":/c d.so:/e.so\"\n");

    put("/etc/environment", get("/etc/environment") + "OPENCL_LAYERS=/later.so\n");
    must("enable");
    EXPECT_HAS(get("/etc/environment"), "=/later.so\n# BEGIN");
    EXPECT_HAS(get("/etc/environment"), "\nOPENCL_LAYERS=" + layer + ":/later.so\n");
}

TEST_F(Files, OnlyPamStacksThatLackTheVariablesGetARule) {
    put("/etc/pam.d/common", "session [success=ok default=1] pam_env.so\n");
    put("/etc/pam.d/sshd", "@include common\n");
    put("/etc/pam.d/su", "session include common\n");
    put("/etc/pam.d/login", "auth required pam_unix.so\n");
    put("/etc/pam.d/cron", "session required pam_env.so envfile=/etc/default/locale\n");
    put("/etc/pam.d/sudo", "auth include common\n-session optional pam_a.so # pam_env.so\n");
    must("enable");
    Words changed;
    for (const auto &[path, contents] : listing()) {
        if (path.starts_with("/etc/pam.d/") && contents.find("hetsched") != std::string::npos) {
            changed.push_back(path);
        }
    }
    EXPECT_EQ(changed, (Words{"/etc/pam.d/cron", "/etc/pam.d/sudo"}));
}

TEST_F(Files, BadInputChangesNothing) {
    const Result missing = run({program("hetsched-ctl"), "enable", "--root", dir.file("none")});
    EXPECT_EQ(missing.status, 2);
    EXPECT_HAS(missing.err, "No such file");
    EXPECT_EQ(run({program("hetsched-ctl"), "disable", "--root", at("/probe")}).status, 2);

    fs::create_directory(at("/etc/environment"));
    const Listing before = listing();
    EXPECT_HAS(ctl({"enable"}).err, "/etc/environment: it is not an ordinary file");
    EXPECT_EQ(differences(listing(), before), "");
}

TEST_F(Files, AMissingOrShortLibraryIsNeverCopiedAndDisableNeedsNone) {
    const std::string copy = dir.file("bin/hetsched-ctl");
    const std::string shim = dir.file("lib/hetsched/libhetsched-machine-cuda.so");
    fs::create_directories(dir.file("bin"));
    fs::create_directories(dir.file("lib/hetsched"));
    fs::copy(program("hetsched-ctl"), copy);
    const Listing before = listing();
    EXPECT_HAS(run({copy, "enable", "--root", root}).err, "cannot read");
    write_file(shim, read_file(built("lib/hetsched/libhetsched-machine-cuda.so")).substr(0, 9999));
    EXPECT_HAS(run({copy, "enable", "--root", root}).err, "is damaged");
    EXPECT_EQ(differences(listing(), before), "");

    must("enable");
    const Listing enabled = listing();
    EXPECT_EQ(run({copy, "enable", "--refresh", "--root", root}).status, 0);
    EXPECT_EQ(differences(listing(), enabled), "");
    EXPECT_EQ(run({copy, "disable", "--root", root}).status, 0);
    EXPECT_EQ(differences(listing(), before), "");
}

TEST_F(Files, APlainUserCanChangeOnlyARootOfTheirOwn) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "changing user needs root";
    }
    // The build folder may be closed to other users.
    ASSERT_EQ(
        run({"sh", "-c", R"(cd "$0" && cp --parents bin/*-ctl lib/*/*machine* lib/*/*-park "$1")",
             built(""), dir.path()})
            .status,
        0);
    const auto as_user = [&](const char *command) {
        return run({dir.file("bin/hetsched-ctl"), command, "--root", root}, {.uid = 61001});
    };
    Listing before = listing();
    EXPECT_HAS(as_user("enable").err, "run this as root");
    EXPECT_EQ(differences(listing(), before), "");

    ASSERT_EQ(run({"chown", "-hR", "61001:61001", root}).status, 0);
    before = listing();
    EXPECT_EQ(as_user("enable").err, "");
    EXPECT_HAS(ldconfig({"-p"}), "hetsched-loader/cuda/libcuda.so.1");
    EXPECT_EQ(as_user("disable").err, "");
    EXPECT_EQ(differences(listing(), before), "");
}

} // namespace
} // namespace hetsched::test
