// SPDX-License-Identifier: MIT
// fpga.conf, and the units that a scan makes of it.
#include "fpga/fixture.hpp"
#include "runtime/fpga/board.hpp"

#include <sys/stat.h>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using detail::parse_fpga_config;
using Config = FpgaHost;

const std::string board_text = "[b]\ndevice = /d\nimages = /i/{name}\nloader = /l {file}\n";

TEST(ConfigText, GivesEverySetting) {
    const auto config = parse_fpga_config(
        "f", "# a comment\r\n\n[ zynq ]\r\n device=/dev/uio 0\nimages = /i/{name}.bin\n"
             "loader =\t/l  -b {file} --as={name}\nmap = 2\nsize = 0x1000\ntimeout = 1.5s\n"
             "record = /r\n[fpga-sim]\nreconfigure = 300ms");
    ASSERT_EQ(config.boards.size(), 1);
    const auto &zynq = config.boards[0];
    EXPECT_EQ(zynq.name, "zynq");
    EXPECT_EQ(zynq.device, "/dev/uio 0");
    EXPECT_EQ(zynq.images, "/i/{name}.bin");
    EXPECT_EQ(zynq.loader, (support::Words{"/l", "-b", "{file}", "--as={name}"}));
    EXPECT_EQ(zynq.map, 2);
    EXPECT_EQ(zynq.size, 4096);
    EXPECT_EQ(zynq.timeout, 1500ms);
    EXPECT_EQ(zynq.record, "/r");
    EXPECT_EQ(config.simulator.reconfigure, 300ms);
}

TEST(ConfigText, MayBeSavedAndCommentedInAnyWay) {
    for (const char *text :
         {"# a\r[b]\rdevice =\u00a0/d#1\rimages = /i/{name}\rloader = /l {file}\rtimeout = 2s\r",
          "\ufeff; a\n[b] # b\ndevice = /d#1 # c\nimages = /i/{name}\t; d\nloader = /l {file} # e\n"
          "timeout = 2 s ; f",
          "[b]\ndevice = \"/d#1\"\nimages = '/i/{name}' # a\nloader = \"/l {file}\"\n"
          "timeout = \"2s\""}) {
        const auto config = parse_fpga_config("f", text);
        ASSERT_EQ(config.boards.size(), 1) << text;
        EXPECT_EQ(config.boards[0].device, "/d#1");
        EXPECT_EQ(config.boards[0].images, "/i/{name}");
        EXPECT_EQ(config.boards[0].loader, (support::Words{"/l", "{file}"}));
        EXPECT_EQ(config.boards[0].timeout, 2s);
    }
}

TEST(ConfigText, EachMistakeNamesItsLine) {
    const std::pair<std::string, const char *> cases[] = {
        {"device = /d", "f:1: \"device\" belongs to no unit"},
        {"\n[b\n", "f:2: cannot understand"},
        {"[]", "f:1: a unit cannot be named"},
        {"[../b]", "f:1: a unit cannot be named"},
        {"[cpu]", "f:1: a unit cannot be named"},
        {"[" + std::string(32, 'b') + "]", "f:1: a unit cannot be named"},
        {"#\n[b]\ndevice = /d\nimages = /{name}\n[c]", "f:2: b has no loader"},
        {board_text + "[b]", "f:5: there is a section"},
        {board_text + "[c]" + board_text.substr(3), "f:5: c has the device or the record of b"},
        {board_text + "device = /e", "f:5: \"device\" is given twice"},
        {board_text + "colour = red", "f:5: b has no setting \"colour\""},
        {board_text + "reconfigure = 1s", "f:5: b has no setting"},
        {"[fpga-sim]\nloader = /l {file}", "f:2: fpga-sim has no setting"},
        {board_text + "map = 5", "f:5: map cannot be"},
        {board_text + "size = 0x", "f:5: size cannot be"},
        {board_text + "size = 99999999999", "f:5: size cannot be"},
        {board_text + "timeout = 5", "f:5: timeout cannot be"},
        {board_text + "timeout = 0s", "f:5: timeout cannot be"},
        {board_text + "timeout = nans", "f:5: timeout cannot be"},
        {"[fpga-sim]\nreconfigure = ms", "f:2: reconfigure cannot be"},
        {"[b]\ndevice =", "f:2: device cannot be"},
        {std::string("[b]\ndevice = /a\0b", 17), "f:2: this line has a control character"},
        {"[b]\nimages = /i/md5.bin", "f:2: images needs {name}"},
        {"[b]\nimages = /{name}/{unit}", "f:2: only {name} and {file}"},
        {"[b]\nloader = fpgautil {file}", "f:2: the loader's program cannot be"},
        {"[b]\nloader = /l", "f:2: the loader needs {file}"},
        {"[b]\nloader = /bin/{name} x", "f:2: the loader needs {file}"},
        {"[b]\nloader = /bin/cat {file} > /d", "f:2: no shell runs the loader"},
        {"[b]\nloader = /l {file} ; /m", "f:2: no shell runs the loader"},
    };
    for (const auto &wrong : cases) {
        EXPECT_TRUE(fails([&] { parse_fpga_config("f", wrong.first); }, Errc::usage, wrong.second));
    }
}

TEST(ConfigText, WhatIsPutInIsNotExpandedAgain) {
    EXPECT_EQ(detail::expand("{file}:{name}:{", "n", "/{name}"), "/{name}:n:{");
}

TEST_F(Config, AFileThatOthersCanChangeIsRefused) {
    chmod(config.path.c_str(), 0646);
    EXPECT_TRUE(fails(detail::read_fpga_config, Errc::usage, "other users can change"));
    chmod(config.path.c_str(), 0644);
    if (geteuid() == 0) {
        ASSERT_EQ(chown(config.path.c_str(), 4321, 4321), 0);
        EXPECT_TRUE(fails(detail::read_fpga_config, Errc::usage, "other users can change"));
    }
}

TEST_F(Config, AChosenFileMustBeThere) {
    unlink(config.path.c_str());
    EXPECT_TRUE(fails(detail::read_fpga_config, Errc::usage, "cannot read " + config.path));
    ASSERT_EQ(mkfifo(config.path.c_str(), 0600), 0);
    EXPECT_TRUE(fails(detail::read_fpga_config, Errc::usage, "cannot read " + config.path));
}

TEST_F(Config, AScanAddsTheBoardsAndShowsTheSimulatorAsSimulated) {
    config.write(board_text);
    const auto added = host.must({"unit", "scan"});
    EXPECT_TRUE(has(added, "added b (fpga), 1 slot\n"));
    EXPECT_TRUE(has(added, "added fpga-sim (fpga, simulated)"));
    host.must({"unit", "set", "fpga-sim", "--slice", "5ms"});
    EXPECT_TRUE(has(host.must({"unit", "list"}), "fpga-sim (fpga, simulated)"));
    EXPECT_TRUE(has(host.must({"status"}), "simulated"));
    EXPECT_TRUE(has(host.must({"unit", "scan"}), "fpga-sim is there already"));
}

TEST_F(Config, AScanRefusesAWrongFileAndAddsNothing) {
    config.write("\n\nnonsense\n");
    const auto result = host.ctl({"unit", "scan"});
    EXPECT_EQ(result.status, 2);
    EXPECT_TRUE(has(result.err, config.path + ":3: "));
    EXPECT_TRUE(has(host.must({"unit", "list"}), "no units"));
}

TEST(UioExtent, ComesFromSysfs) {
    const support::TempDir sysfs;
    for (const char *folder : {"maps", "maps/map1"}) {
        ASSERT_EQ(mkdir(sysfs.file(folder).c_str(), 0755), 0);
    }
    support::write_file(sysfs.file("maps/map1/size"), "0x0000000000002000\n");
    support::write_file(sysfs.file("maps/map1/offset"), "0x400\n");
    const auto extent = detail::uio_extent(sysfs.path(), 1);
    EXPECT_EQ(extent.offset, 0x400);
    EXPECT_EQ(extent.size, 0x1c00);
    EXPECT_TRUE(fails([&] { detail::uio_extent(sysfs.path(), 0); }, Errc::device, "map0/size"));
}

} // namespace
} // namespace hetsched::test
