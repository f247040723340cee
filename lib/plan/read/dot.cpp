// SPDX-License-Identifier: MIT
// Graphviz's language. `Weight` is a time; `size`, as in SimGrid, is a task's work or an edge's
// bytes. Any other attribute, such as a schedule, is ignored.
#include "plan/read/builder.hpp"

#include <graphviz/cgraph.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <cctype>
#include <deque>
#include <memory>
#include <mutex>

namespace hetsched::plan::read {
namespace {

// cgraph's parser and its error handler are global.
std::mutex parser_lock;
std::string parser_errors;

bool is_word(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' ||
           (c & 0x80) != 0;
}

/// Removes a word, a string or a sign from the front of `text`. It only finds places for messages,
/// which cgraph does not keep.
std::string_view take_token(std::string_view &text) {
    for (text = trimmed(text);
         text.starts_with('#') || text.starts_with("//") || text.starts_with("/*");
         text = trimmed(text)) {
        if (text.starts_with("/*")) {
            text.remove_prefix(std::min(text.find("*/", 2), text.size() - 2) + 2);
        } else {
            take_line(text);
        }
    }
    std::size_t end = 0;
    if (text.starts_with('"')) {
        for (end = 1; end < text.size() && text[end] != '"'; end += text[end] == '\\' ? 2 : 1) {
        }
        ++end;
    } else if (text.starts_with('<')) {
        for (int open = 0; end < text.size() && (end == 0 || open > 0); ++end) {
            open += text[end] == '<' ? 1 : text[end] == '>' ? -1 : 0;
        }
    } else {
        end = std::ranges::find_if_not(text, is_word) - text.begin();
    }
    const std::string_view token = text.substr(0, std::max<std::size_t>(end, 1));
    text.remove_prefix(token.size());
    return token;
}

class DotReader {
  public:
    explicit DotReader(Source &source) : source_(source), builder_(source) {}

    Workload read() && {
        const std::scoped_lock lock(parser_lock);
        Graph graph = parse(scan());
        if (!source_.has_byte_order_mark && declares_latin1(graph.get())) {
            places_.clear();
            source_.decode("ISO-8859-1");
            graph = parse(scan());
        }
        if (agisdirected(graph.get()) == 0) {
            source_.fail(nullptr, "its edges have no direction; write a digraph, with ->");
        }
        read_tasks(graph.get());
        read_edges(graph.get());
        return std::move(builder_).finish();
    }

  private:
    using Graph = std::unique_ptr<Agraph_t, int (*)(Agraph_t *)>;

    /// Checks the nesting, and notes where each name is first written. Returns the text up to the
    /// graph's end: cgraph would begin the next file inside any comment left open after that.
    std::string_view scan() {
        std::size_t depth = 0;
        bool in_attributes = false;
        for (std::string_view rest = source_.text; !rest.empty();) {
            const std::string_view token = take_token(rest);
            in_attributes = token == "[" || (in_attributes && token != "]");
            if (token == "{" && ++depth > limits::nesting) {
                source_.fail(token.data(), "it is nested too deeply; the limit is {} levels",
                             limits::nesting);
            }
            if (token == "}" && depth > 0 && --depth == 0) {
                const std::string_view graph =
                    source_.text.substr(0, rest.data() - source_.text.data());
                if (const std::string_view more = take_token(rest); !more.empty()) {
                    source_.fail(more.data(), "{} follows the end of the graph; give one graph",
                                 cite(more));
                }
                return graph;
            }
            if (depth > 0 && !in_attributes && !token.empty()) {
                const bool quoted = token.size() > 1 && token.front() == '"';
                const std::string_view name = quoted ? token.substr(1, token.size() - 2) : token;
                places_.try_emplace(name, token.data());
            }
        }
        return source_.text;
    }

    /// cgraph's read callback. It turns a lone CR into LF, for cgraph to count lines.
    static int feed(void *channel, char *buffer, int size) {
        auto &rest = *static_cast<std::string_view *>(channel);
        const std::size_t count = rest.copy(buffer, size);
        for (std::size_t i = 0; i < count; ++i) {
            buffer[i] = rest[i] == '\r' && !rest.substr(i + 1).starts_with('\n') ? '\n' : rest[i];
        }
        rest.remove_prefix(count);
        return static_cast<int>(count);
    }

    Graph parse(std::string_view rest) {
        static Agiodisc_t input{feed, AgIoDisc.putstr, AgIoDisc.flush};
        // A copy of the default, since the members differ between versions. The graph points to it.
        static Agdisc_t discipline = AgDefaultDisc;
        discipline.io = &input;
#ifdef __SANITIZE_ADDRESS__
        const __lsan::ScopedDisabler unchecked; // cgraph leaks memory at a syntax error
#endif
        parser_errors.clear();
        const auto handler = agseterrf([](char *text) {
            parser_errors += text;
            return 0;
        });
        // Before Graphviz 13, the parser keeps its line number and its buffer from one graph to the
        // next. agmemread() resets the first, and reading to the end empties the second.
        agmemread("");
        Graph graph(agread(&rest, &discipline), agclose);
        while (graph && Graph(agread(&rest, &discipline), agclose)) {
        }
        agseterrf(handler);
        if (!graph || !parser_errors.empty()) {
            refuse_syntax(parser_errors);
        }
        return graph;
    }

    [[noreturn]] void refuse_syntax(std::string_view message) const {
        message = take_line(message);
        message.remove_prefix(message.find(": ") != message.npos ? message.find(": ") + 2 : 0);
        Place place = nullptr;
        if (const std::size_t at = message.find("line "); at != message.npos) {
            std::string_view number = message.substr(at + 5);
            std::string_view rest = source_.text;
            for (std::size_t line = to_count(take_token(number)).value_or(1);
                 line > 1 && !rest.empty(); --line) {
                take_line(rest);
            }
            place = rest.data();
        }
        source_.fail(place, "this is not valid DOT: {}", cite(message));
    }

    [[nodiscard]] Place place(Agnode_t *node) const {
        const auto found = places_.find(agnameof(node));
        return found != places_.end() ? found->second : nullptr;
    }

    /// Where an edge is written, if it is written plainly.
    [[nodiscard]] Place place(Agedge_t *edge) const {
        const auto is = [](std::string_view token, const std::string &name) {
            return token == name || token == '"' + name + '"';
        };
        const std::string from = agnameof(agtail(edge));
        const std::string to = agnameof(aghead(edge));
        for (std::string_view rest = source_.text; !rest.empty();) {
            const std::string_view token = take_token(rest);
            std::string_view ahead = rest;
            if (is(token, from) && take_token(ahead) == "-" && take_token(ahead) == ">" &&
                is(take_token(ahead), to)) {
                return token.data();
            }
        }
        return place(agtail(edge));
    }

    /// The attributes with that name, ignoring case.
    static std::vector<Agsym_t *> attributes(Agraph_t *graph, int kind, std::string_view name) {
        std::vector<Agsym_t *> found;
        for (Agsym_t *one = agnxtattr(graph, kind, nullptr); one != nullptr;
             one = agnxtattr(graph, kind, one)) {
            if (lowered(one->name) == name) {
                found.push_back(one);
            }
        }
        return found;
    }

    /// Graphviz has these names for Latin-1.
    static bool declares_latin1(Agraph_t *graph) {
        return std::ranges::any_of(attributes(graph, AGRAPH, "charset"), [&](Agsym_t *charset) {
            return is_one_of(agxget(graph, charset), {"latin1", "latin-1", "l1", "iso-8859-1",
                                                      "iso_8859-1", "iso8859-1", "iso-ir-100"});
        });
    }

    template <typename Object, typename What>
    std::optional<double> amount(Object *object, const std::vector<Agsym_t *> &names,
                                 What what) const {
        for (Agsym_t *name : names) {
            if (const std::string_view text = agxget(object, name); !text.empty()) {
                const auto value = to_lone_number(text);
                const bool good = value && *value >= 0 && *value <= limits::time;
                return source_.amount(good ? nullptr : place(object), value, text, what);
            }
        }
        return std::nullopt;
    }

    void read_tasks(Agraph_t *graph) {
        const auto weights = attributes(graph, AGNODE, "weight");
        const auto sizes = attributes(graph, AGNODE, "size");
        for (Agnode_t *node = agfstnode(graph); node != nullptr; node = agnxtnode(graph, node)) {
            const std::string_view name = names_.emplace_back(agnameof(node));
            const auto what = [&] { return "the time of task " + cite(name); };
            std::optional<double> time = amount(node, weights, what);
            time = time ? time : amount(node, sizes, what);
            if (!time && (sizes.empty() || (name != "root" && name != "end"))) {
                source_.fail(place(node),
                             "unknown task {}, which has no time; give it a Weight or a size, or "
                             "correct the name",
                             cite(name));
            }
            builder_.add_task(place(node), name, time.value_or(0));
        }
    }

    void read_edges(Agraph_t *graph) {
        const auto weights = attributes(graph, AGEDGE, "weight");
        const auto sizes = attributes(graph, AGEDGE, "size");
        TaskId from = 0;
        for (Agnode_t *node = agfstnode(graph); node != nullptr;
             node = agnxtnode(graph, node), ++from) {
            for (Agedge_t *edge = agfstout(graph, node); edge != nullptr;
                 edge = agnxtout(graph, edge)) {
                const TaskId to = builder_.task(nullptr, agnameof(aghead(edge)));
                const auto what = [&] {
                    return fmt::format("the transfer from {} to {}", cite(names_[from]),
                                       cite(names_[to]));
                };
                const std::optional<double> time = amount(edge, weights, what);
                builder_.add_edge(
                    nullptr, from, to,
                    time ? *time
                         : builder_.transfer(nullptr, amount(edge, sizes, what).value_or(0)));
            }
        }
    }

    Source &source_;
    std::deque<std::string> names_;
    Builder builder_;
    std::unordered_map<std::string_view, Place> places_;
};

} // namespace

bool looks_like_dot(std::string_view text) {
    std::string word = lowered(take_token(text));
    word = word == "strict" ? lowered(take_token(text)) : word;
    const std::string_view next = take_token(text);
    // A table's title may begin with "Graph" too, so that word needs a brace after it.
    return word == "digraph" || (word == "graph" && (next == "{" || take_token(text) == "{"));
}

Workload read_dot(Source &source) {
    return DotReader(source).read();
}

} // namespace hetsched::plan::read
