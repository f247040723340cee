// SPDX-License-Identifier: MIT
#include "syntax.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

void visit(const Syntax &syntax, const Function &from, std::vector<const Function *> &path,
           std::vector<const Function *> &found) {
    found.push_back(&from);
    path.push_back(&from);
    for (const Index call : from.calls) {
        const Function *callee = syntax.function(syntax[call].text);
        if (std::ranges::count(path, callee) != 0) {
            throw CompileError(syntax[call],
                               "recursion is outside the portable subset; use a loop");
        }
        if (callee != nullptr && std::ranges::count(found, callee) == 0) {
            visit(syntax, *callee, path, found);
        }
    }
    path.pop_back();
}

} // namespace

unsigned lanes_of(std::string_view type) {
    const std::string_view scalar = type.substr(0, type.find_first_of("0123456789"));
    const Token count{.text = std::string(type.substr(scalar.size()))};
    if (!Token{.text = std::string(scalar)}.among(
            "char uchar short ushort int uint long ulong float double")) {
        return 0;
    }
    return count.text.empty() ? 1 : count.among("2 3 4 8 16") ? std::stoi(count.text) : 0;
}

Index Syntax::find(Span span, std::string_view spellings) const {
    for (Index i = span.begin; i < span.end; i = std::max(i, (*this)[i].partner) + 1) {
        if ((*this)[i].among(spellings)) {
            return i;
        }
    }
    return 0;
}

bool Syntax::has(const Variable &variable, std::string_view spellings) const {
    const auto type = meaning.lower_bound(variable.specifiers.begin);
    return find(variable.specifiers, spellings) != 0 ||
           (type != meaning.end() && variable.specifiers.holds(type->first) &&
            type->second->is_type && type->second->pointers == 0 && has(*type->second, spellings));
}

bool Syntax::is_local(const Variable &variable) const {
    return variable.pointers == 0 && find(variable.specifiers, "local") != 0;
}

unsigned Syntax::lanes(Index token) const {
    const auto found = meaning.find(token);
    if (found == meaning.end()) {
        const unsigned count = lanes_of((*this)[token].text);
        return count > 1 ? count : 0;
    }
    const Variable &type = *found->second;
    return type.is_type && type.pointers == 0 && !type.is_array ? lanes(type.specifiers.end - 1)
                                                                : 0;
}

const Function *Syntax::function(std::string_view name) const {
    const Function *found = nullptr;
    for (const Function &one : functions) {
        if ((*this)[one.name].is(name) && (found == nullptr || !one.body.empty())) {
            found = &one;
        }
    }
    return found;
}

std::vector<const Function *> Syntax::reachable(const Function &from) const {
    std::vector<const Function *> path;
    std::vector<const Function *> found;
    visit(*this, from, path, found);
    return found;
}

bool Syntax::calls(const Function &from, std::string_view names) const {
    return std::ranges::any_of(reachable(from), [&](const Function *one) {
        return std::ranges::any_of(one->calls,
                                   [&](Index call) { return (*this)[call].among(names); });
    });
}

int Syntax::site(Index barrier) const {
    return static_cast<int>(std::ranges::find(barriers, barrier) - barriers.begin()) + 1;
}

} // namespace hetsched::clc
