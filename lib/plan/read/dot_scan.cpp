// SPDX-License-Identifier: MIT
#include "plan/read/dot_scan.hpp"

#include <cctype>
#include <map>
#include <memory>
#include <unordered_set>

namespace hetsched::plan::read {
namespace {

bool is_word(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' ||
           (c & 0x80) != 0;
}

bool is_id(std::string_view token) {
    return !token.empty() && (token[0] == '"' || token[0] == '<' || is_word(token.back()));
}

class DotScanner {
  public:
    explicit DotScanner(const Source &source) : source_(source), rest_(source.text) {
        scan_.text = source.text;
        for (std::size_t at = 0; (at = scan_.text.find('\r', at)) != std::string::npos; ++at) {
            scan_.text[at] = scan_.text[at + 1] == '\n' ? '\r' : '\n';
        }
    }

    DotScan scan() && {
        do {
            advance();
        } while (!token_.empty() && token_ != "{");
        advance();
        statements();
        scan_.text.resize(offset(rest_));
        if (const std::string_view more = take_token(rest_); !more.empty()) {
            source_.fail(more.data(), "{} follows the end of the graph; give one graph",
                         cite(more));
        }
        return std::move(scan_);
    }

  private:
    /// A name opens the same subgraph again within the same parent.
    struct Subgraph {
        std::unordered_set<Place> nodes; ///< by their first places; those of children included
        std::map<std::string, std::shared_ptr<Subgraph>> children;
    };

    /// One side of an arrow: a list of nodes, or a subgraph, which may grow until the statement
    /// ends.
    struct Operand {
        std::size_t listed = 0;
        std::shared_ptr<Subgraph> subgraph{};

        [[nodiscard]] std::size_t size() const {
            return subgraph ? subgraph->nodes.size() : listed;
        }
    };

    [[nodiscard]] std::size_t offset(std::string_view part) const {
        return part.data() - source_.text.data();
    }

    void advance() {
        const std::size_t gap = offset(rest_);
        token_ = take_token(rest_);
        // Graphviz would take a no-break space for a letter of a name.
        for (std::size_t at = gap; at < offset(token_); ++at) {
            scan_.text[at] = (scan_.text[at] & 0x80) != 0 ? ' ' : scan_.text[at];
        }
    }

    bool accept(std::string_view sign) {
        const bool there = token_ == sign;
        if (there) {
            advance();
        }
        return there;
    }

    /// Without its quotes. Strings may be joined with +.
    std::string take_id() {
        std::string id;
        while (is_id(token_)) {
            const bool quoted = token_.size() > 1 && (token_[0] == '"' || token_[0] == '<');
            id += quoted ? token_.substr(1, token_.size() - 2) : token_;
            advance();
            if (!accept("+")) {
                break;
            }
        }
        return id;
    }

    /// Stops at the closing brace.
    void statements() {
        std::vector<Operand> chain;
        while (!token_.empty() && token_ != "}") {
            const Place place = token_.data();
            do {
                chain.push_back(operand());
            } while (accept("->") || accept("--"));
            for (std::size_t i = 1; i < chain.size(); ++i) {
                edges_ += chain[i - 1].size() * chain[i].size();
                source_.check_edges(place, edges_);
            }
            chain.clear();
        }
    }

    /// Takes anything else that it finds, as an empty operand.
    Operand operand() {
        if (token_ == "{" || is_one_of(token_, {"subgraph"})) {
            return {0, subgraph()};
        }
        if (is_id(token_) && !is_one_of(token_, {"graph", "node", "edge"})) {
            return {nodes()};
        }
        if (token_ == "[") {
            while (!token_.empty() && !accept("]")) {
                advance();
            }
        } else if (token_ != "}") {
            advance();
        }
        return {};
    }

    std::size_t nodes() {
        std::size_t count = 0;
        do {
            const Place place = token_.data();
            std::string id = take_id();
            if (accept("=")) {
                take_id();
                return 0;
            }
            const Place first = scan_.places.try_emplace(std::move(id), place).first->second;
            source_.check_size(place, scan_.places.size(), 1);
            for (std::size_t level = open_.size() - 1;
                 level > 0 && open_[level]->nodes.insert(first).second; --level) {
            }
            while (accept(":")) {
                take_id(); // a port
            }
            ++count;
        } while (accept(","));
        return count;
    }

    std::shared_ptr<Subgraph> subgraph() {
        auto graph = std::make_shared<Subgraph>();
        if (token_ != "{") {
            advance();
            if (is_id(token_)) {
                graph = open_.back()->children.try_emplace(take_id(), graph).first->second;
            }
        }
        if (open_.size() == limits::nesting) {
            source_.fail(token_.data(), "it is nested too deeply; the limit is {} levels",
                         limits::nesting);
        }
        if (accept("{")) {
            open_.push_back(graph.get());
            statements();
            open_.pop_back();
            advance();
        }
        return graph;
    }

    const Source &source_;
    std::string_view rest_;
    std::string_view token_;
    DotScan scan_;
    Subgraph root_;
    std::vector<Subgraph *> open_{&root_};
    std::size_t edges_ = 0;
};

} // namespace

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
    } else if (text.starts_with("->") || text.starts_with("--")) {
        end = 2;
    } else {
        end = text.starts_with('-') ? 1 : 0;
        while (end < text.size() && is_word(text[end]) && !text.substr(end).starts_with("\u00a0")) {
            ++end;
        }
    }
    const std::string_view token = text.substr(0, std::max<std::size_t>(end, 1));
    text.remove_prefix(token.size());
    return token;
}

DotScan scan_dot(const Source &source) {
    return DotScanner(source).scan();
}

} // namespace hetsched::plan::read
