// SPDX-License-Identifier: MIT
// The files in packaging/prometheus, with the real node_exporter and Prometheus on loopback ports.
#include "ctl/with_outsider.hpp"

#include <filesystem>

namespace hetsched::ctl::test {
namespace {

std::string replaced(std::string text, const std::string &old, const std::string &with) {
    if (text.find(old) == std::string::npos) {
        throw std::runtime_error("there is no " + old + " in " + text);
    }
    for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += with.size()) {
        text.replace(at, old.size(), with);
    }
    return text;
}

/// From the end of `start` up to any of `ends`.
std::string text_after(const std::string &text, const std::string &start, const char *ends) {
    const std::size_t from = text.find(start) + start.size();
    return text.substr(from, text.find_first_of(ends, from) - from);
}

/// The host's folder is the prefix of an installation.
class Recipe : public WithHost {
  protected:
    void SetUp() override {
        for (const char *name : {"prometheus", "prometheus-node-exporter", "promtool"}) {
            if (run({name, "--version"}).status != 0) {
                GTEST_SKIP() << name << " is not installed";
            }
        }
        for (const char *folder : {"bin", "share/hetsched", "textfiles"}) {
            std::filesystem::create_directories(host.dir().file(folder));
        }
        std::filesystem::create_symlink(program("hetsched-ctl"),
                                        host.dir().file("bin/hetsched-ctl"));
        std::filesystem::copy("packaging/prometheus", host.dir().file("share/hetsched/prometheus"));
    }

    [[nodiscard]] std::string installed(const std::string &name) const {
        return replaced(read_file("packaging/prometheus/" + name + ".in"), "@PREFIX@",
                        host.dir().path());
    }

    /// As the timer does.
    void run_service() const {
        const Result result = run(
            {"sh", "-c", text_after(installed("hetsched-metrics.service"), "\nExecStart=", "\n")},
            {.env = {{"TEXTFILE_DIRECTORY", textfiles}}});
        EXPECT_EQ(result.status, 0) << result.err;
    }

    /// Of a server that was given port 0.
    static std::string address_of(const Process &server) {
        const std::string line = "\"Listening on\" address=";
        if (!eventually([&] { return contains(server.err(), line); })) {
            throw std::runtime_error("a server did not start: " + server.err());
        }
        return text_after(server.err(), line, " \n");
    }

    const std::string textfiles = host.dir().file("textfiles");
};

TEST_F(Recipe, BringsABypassAndAStoppedHostToPrometheus) {
    add_dev({"--slots", "3"});
    const ScriptedOutsider outsider("bypass");
    outsider.charge(std::chrono::milliseconds(1), 0.5);
    run_service();

    const std::string any_port = "--web.listen-address=127.0.0.1:0";
    const Process exporter =
        Process::spawn({"prometheus-node-exporter", any_port, "--collector.disable-defaults",
                        "--collector.textfile", "--collector.textfile.directory=" + textfiles});
    const std::string config = host.dir().file("prometheus.yml");
    write_file(config, replaced(replaced(installed("prometheus.yml"), "localhost:9100",
                                         address_of(exporter)),
                                "15s", "1s"));
    const Process server = Process::spawn({"prometheus", any_port, "--config.file=" + config,
                                           "--storage.tsdb.path=" + host.dir().file("data")});
    const std::string url = "http://" + address_of(server);
    const auto becomes = [&](const std::string &query, const std::string &value) {
        const auto look = [&] {
            return contains(run({"promtool", "query", "instant", url, query}).out,
                            "=> " + value + " @");
        };
        return eventually(look) ? testing::AssertionSuccess() : look();
    };

    ASSERT_TRUE(becomes(R"(hetsched_unit_slots{unit="dev"})", "3"));
    EXPECT_TRUE(becomes("node_textfile_scrape_error", "0"));
    EXPECT_TRUE(becomes(R"(ALERTS{alertname="HetschedBypassed",unit="dev"})", "1"));
    EXPECT_TRUE(becomes(R"(count(node_textfile_mtime_seconds{file=~".*hetsched.prom"}))", "1"));

    host.kill_serve();
    run_service();
    EXPECT_TRUE(becomes(R"(ALERTS{alertname="HetschedNotScheduling"})", "1"));
    EXPECT_TRUE(becomes("absent(hetsched_unit_slots)", "1"));
    EXPECT_EQ(run({"sh", "-c", "cd \"$0\" && stat -c '%n %a' *", textfiles}).out,
              "hetsched.prom 644\n");
}

TEST_F(Recipe, AlertsNameOnlyMetricsThatExist) {
    run_service();
    const std::string metrics = read_file(textfiles + "/hetsched.prom");
    std::istringstream names(
        run({"grep", "-o", "hetsched_[a-z_]*", "packaging/prometheus/alerts.yml"}).out);
    int count = 0;
    for (std::string name; names >> name; ++count) {
        EXPECT_TRUE(contains(metrics, "# TYPE " + name + ' '));
    }
    EXPECT_GT(count, 0);
}

} // namespace
} // namespace hetsched::ctl::test
