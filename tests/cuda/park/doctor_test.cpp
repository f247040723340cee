// SPDX-License-Identifier: MIT
// What `hetsched-ctl doctor` says about parking.
#include "cuda/park/fixture.hpp"

#include <sstream>

namespace hetsched::test {
namespace {

/// On one line, since it wraps its sentences.
std::string doctor_says(const ParkMachine &machine,
                        const std::string &ctl = program("hetsched-ctl")) {
    const Result result = run({ctl, "doctor"}, machine.options);
    EXPECT_EQ(result.status, 0) << result.err;
    std::istringstream words(result.out);
    std::string line;
    for (std::string word; words >> word;) {
        line += word + ' ';
    }
    return line;
}

TEST(ParkDoctor, ProbesAfreshOnTheFirstCardWithRoom) {
    const Host host;
    ParkMachine machine;
    machine.options.env["CUDA_VISIBLE_DEVICES"] = "0,1";
    const std::string said = doctor_says(machine);
    EXPECT_THAT(said, HasSubstr("ok parking: a throwaway process on gpu0 was parked and restored"));
    EXPECT_THAT(said, testing::Not(testing::ContainsRegex("missing (NVML|parking|device memory)")));
    machine.in_process([&] {
        EXPECT_EQ(park::Probe("/no/helper", machine.driver).result(), HETSCHED_OBSTACLE_NONE);
    });

    machine.memory.set_ballast(GiB, 0);
    EXPECT_THAT(doctor_says(machine), HasSubstr("ok parking: a throwaway process on gpu1"));
    machine.memory.set_ballast(GiB, 1);
    EXPECT_THAT(doctor_says(machine), HasSubstr("tried on gpu0 (the card is nearly full)"));
}

TEST(ParkDoctor, SaysWhatIsMissing) {
    const Host host;
    card::MemoryParameters parameters = usual_card;
    parameters.corrupts = true;
    parameters.has_nvml = false;
    ParkMachine machine(parameters);
    ASSERT_EQ(host.ctl({"unit", "scan"}, machine.options).status, 0);
    host.must({"unit", "set", "gpu0", "--park-after", "never"});
    const std::string said = doctor_says(machine);
    EXPECT_THAT(said, HasSubstr("missing NVML: it does not start"));
    EXPECT_THAT(said, HasSubstr("did not survive it (its data had changed after the restore)"));
    EXPECT_THAT(said, HasSubstr("missing parking on gpu0: it is switched off"));

    machine.options.env.insert(old_driver.begin(), old_driver.end());
    EXPECT_THAT(doctor_says(machine), HasSubstr("To do: install NVIDIA's driver 570 or later"));

    for (const char *file : {"bin/hetsched-ctl", "lib/hetsched/ctl-doctor.so"}) {
        fs::create_directories(fs::path(machine.dir.file(file)).parent_path());
        fs::copy(program(std::string("../") + file), machine.dir.file(file));
    }
    EXPECT_THAT(doctor_says(machine, machine.dir.file("bin/hetsched-ctl")),
                HasSubstr("hetsched-park: No such file or directory To do: install hetsched"));
}

} // namespace
} // namespace hetsched::test
