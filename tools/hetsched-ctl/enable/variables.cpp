// SPDX-License-Identifier: MIT
#include "hetsched-ctl/enable/variables.hpp"

#include "base/text.hpp"
#include "hetsched-ctl/enable/block.hpp"
#include "hetsched-ctl/enable/loader.hpp"
#include "hetsched-ctl/enable/pam.hpp"
#include "intercept/environment.hpp"

#include <fmt/format.h>

#include <array>
#include <map>

namespace hetsched::ctl {
namespace {

constexpr const char *pam_environment = "/etc/environment";

/// For services whose stacks do not read /etc/environment, as Debian's sudo does not. It has
/// nothing else, so their PATH stays. sudo's env_keep would let users give root their own layers.
constexpr const char *own_environment = HETSCHED_LOADER_FOLDER "/environment";

constexpr std::array pam_services{"cron", "crond", "login", "sshd", "su", "sudo", "sudo-i"};

/// The entries that others have put in each of those variables.
class OthersEntries {
  public:
    /// Takes "NAME=VALUE", for any name.
    void assign(std::string_view assignment) {
        const std::string name(assignment.substr(0, assignment.find('=')));
        std::string_view value = assignment.substr(std::min(name.size() + 1, assignment.size()));
        std::vector<std::string> &entries = entries_[name];
        if (value.find(name) == std::string_view::npos) {
            entries.clear(); // it does not build on its earlier value
        }
        while (!value.empty()) {
            std::string entry(value.substr(0, value.find(':')));
            value.remove_prefix(std::min(entry.size() + 1, value.size()));
            std::erase_if(entry, [](char c) { return c == '"' || c == '\''; });
            entry.erase(0, entry.rfind('}') + 1);
            if (!entry.empty() && entry.find('$') == std::string::npos &&
                entry.find(intercept::layer_file) == std::string::npos) {
                entries.push_back(entry);
            }
        }
    }

    /// A line for each variable, with "NAME=VALUE" between `before` and `after`.
    [[nodiscard]] std::string lines(std::string_view before, std::string_view after) const {
        std::string text;
        for (const std::string name : intercept::layer_variables) {
            std::string value = machine_layer;
            if (name == intercept::drivers_variable) {
                value += fmt::format(":{}{}", machine_layer, intercept::sentinel_suffix);
            }
            if (const auto found = entries_.find(name); found != entries_.end()) {
                for (const std::string &entry : found->second) {
                    value += ':' + entry;
                }
            }
            const bool quoted = before.empty() && value.find_first_of(" \t") != std::string::npos;
            text += fmt::format("{0}{1}={2}{3}{2}{4}\n", before, name, quoted ? "\"" : "", value,
                                after);
        }
        return text;
    }

  private:
    std::map<std::string, std::vector<std::string>> entries_;
};

/// Trimmed, joined where they are continued, and without comments and our block.
std::vector<std::string> setting_lines(const Root &root, std::string_view path) {
    const std::string text = read_without_block(root, path).value_or("");
    std::vector<std::string> lines;
    bool continued = false;
    for (std::string_view rest = detail::without_byte_order_mark(text); !rest.empty();) {
        std::string_view line = detail::take_line(rest);
        line = detail::trimmed(line.substr(0, line.find('#')));
        if (continued) {
            lines.back().back() = ' ';
            lines.back() += line;
        } else {
            lines.emplace_back(line);
        }
        continued = line.ends_with('\\');
    }
    return lines;
}

/// Splits at blanks outside quotes, and drops the quotes.
std::vector<std::string> unquoted_words(std::string_view text) {
    std::vector<std::string> words(1);
    bool quoted = false;
    for (const char c : text) {
        if (c == '"' || c == '\'') {
            quoted = !quoted;
        } else if (quoted || (c != ' ' && c != '\t')) {
            words.back() += c;
        } else {
            words.emplace_back();
        }
    }
    std::erase(words, "");
    return words;
}

/// The drop-in files that systemd reads from this folder under each prefix, in its order.
std::vector<std::string> drop_ins(const Root &root, std::string_view folder) {
    std::map<std::string, std::string> by_name;
    for (const char *prefix : {"/lib", "/usr/lib", "/usr/local/lib", "/run", "/etc"}) {
        for (const std::string &name : root.list(fmt::format("{}/{}", prefix, folder))) {
            if (name.ends_with(".conf")) {
                by_name[name] = fmt::format("{}/{}/{}", prefix, folder, name);
            }
        }
    }
    std::vector<std::string> paths;
    paths.reserve(by_name.size());
    for (const auto &[name, path] : by_name) {
        paths.push_back(path);
    }
    return paths;
}

void read_assignments(const Root &root, std::string_view path, OthersEntries &others) {
    constexpr std::string_view keyword = "export ";
    for (const std::string &line : setting_lines(root, path)) {
        others.assign(line.substr(line.starts_with(keyword) ? keyword.size() : 0));
    }
}

OthersEntries entries_for_pam(const Root &root) {
    OthersEntries others;
    for (const std::string &line : setting_lines(root, "/etc/security/pam_env.conf")) {
        const std::vector<std::string> words = unquoted_words(line);
        for (const std::string_view setting : {"DEFAULT=", "OVERRIDE="}) {
            for (const std::string &word : words) {
                if (word.starts_with(setting) && word.size() > setting.size()) {
                    others.assign(words[0] + '=' + word.substr(setting.size()));
                }
            }
        }
    }
    read_assignments(root, pam_environment, others);
    return others;
}

OthersEntries entries_for_services(const Root &root) {
    std::vector<std::string> paths = drop_ins(root, "systemd/system.conf.d");
    paths.insert(paths.begin(), "/etc/systemd/system.conf");
    OthersEntries others;
    for (const std::string &path : paths) {
        for (const std::string &line : setting_lines(root, path)) {
            const std::size_t equals = line.find('=');
            if (equals == std::string::npos ||
                detail::trimmed(line.substr(0, equals)) != "DefaultEnvironment") {
                continue;
            }
            const std::vector<std::string> words = unquoted_words(line.substr(equals + 1));
            if (words.empty()) {
                others = {};
            }
            for (const std::string &word : words) {
                others.assign(word);
            }
        }
    }
    return others;
}

/// A user's manager is itself a service with a PAM session.
OthersEntries entries_for_user_services(const Root &root) {
    OthersEntries others = entries_for_services(root);
    for (const std::string &path : drop_ins(root, "environment.d")) {
        read_assignments(root, path, others);
    }
    return others;
}

bool reads_etc_environment(const PamRule &rule) {
    return rule.sets_environment() &&
           std::ranges::none_of(rule.arguments, [](const std::string &argument) {
               return argument == "readenv=0" ||
                      (argument.starts_with("envfile=") && argument != "envfile=/etc/environment");
           });
}

std::string pam_path(std::string_view service) {
    return fmt::format("/etc/pam.d/{}", service);
}

/// A stack with no session rule takes those of the service `other`, which our rule would end.
bool needs_pam_rule(const Root &root, const std::string &service) {
    const std::vector<PamRule> stack = read_pam_stack(root, service, false);
    return root.has(pam_path(service)) && std::ranges::none_of(stack, reads_etc_environment) &&
           std::ranges::any_of(stack, [](const PamRule &rule) { return rule.type == "session"; });
}

} // namespace

std::vector<std::string> files_for_variables(const Root &root) {
    std::vector<std::string> paths{pam_environment, systemd_drop_in, user_manager_drop_in};
    for (const char *service : pam_services) {
        if (needs_pam_rule(root, service)) {
            paths.push_back(pam_path(service));
        }
    }
    return paths;
}

void set_variables(Root &root) {
    set_block(root, pam_environment, entries_for_pam(root).lines("", ""), BlockPlace::end);
    root.write(own_environment, OthersEntries().lines("", ""));
    for (const char *service : pam_services) {
        if (needs_pam_rule(root, service)) {
            set_block(root, pam_path(service),
                      fmt::format("session optional pam_env.so conffile=/dev/null envfile={} "
                                  "user_readenv=0\n",
                                  own_environment),
                      BlockPlace::end);
        } else {
            remove_block(root, pam_path(service));
        }
    }
    root.write(systemd_drop_in,
               fmt::format("{}[Manager]\n{}", own_file_heading,
                           entries_for_services(root).lines("DefaultEnvironment=\"", "\"")));
    root.write(user_manager_drop_in,
               own_file_heading + entries_for_user_services(root).lines("", ""));
}

void remove_variables(Root &root) {
    remove_block(root, pam_environment);
    for (const char *service : pam_services) {
        remove_block(root, pam_path(service));
    }
    root.remove(systemd_drop_in);
    root.remove(user_manager_drop_in);
}

} // namespace hetsched::ctl
