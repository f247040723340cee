// SPDX-License-Identifier: MIT
#include "text.hpp"

#include <algorithm>
#include <cctype>

namespace hetsched::clc {
namespace {

constexpr std::string_view queries = "get_global_id get_local_id get_group_id get_local_size "
                                     "get_num_groups get_global_size get_work_dim";

/// "0,1" for `xy` or `s01`; empty if the name selects no components.
std::string components(std::string_view name) {
    const bool numbered = name.size() > 1 && (name[0] == 's' || name[0] == 'S');
    const std::string_view digits = numbered ? "0123456789abcdef" : "xyzw";
    std::string list;
    for (const char c : name.substr(numbered ? 1 : 0)) {
        const auto lane = digits.find(numbered ? static_cast<char>(std::tolower(c)) : c);
        if (lane == std::string_view::npos) {
            return {};
        }
        list += (list.empty() ? "" : ",") + std::to_string(lane);
    }
    return list;
}

bool take(std::string_view &text, std::string_view prefix) {
    const bool found = text.starts_with(prefix);
    text.remove_prefix(found ? prefix.size() : 0);
    return found;
}

} // namespace

std::string cpp_name(const Token &name) {
    return name.among("alignas alignof and and_eq bitand bitor catch char8_t char16_t char32_t "
                      "class compl concept const_cast consteval constexpr constinit co_await "
                      "co_return co_yield decltype delete dynamic_cast explicit export friend "
                      "mutable namespace new noexcept not not_eq nullptr operator or or_eq "
                      "protected public reinterpret_cast requires static_assert static_cast "
                      "template this thread_local throw try typeid typename using virtual wchar_t "
                      "xor xor_eq linux unix")
               ? name.text + '_'
               : name.text;
}

Text::Text(const Syntax &syntax, Target target) : s_(syntax), target_(target) {
    for (const Token &token : s_.source.tokens) {
        words_.push_back(target == Target::opencl ? token.attributes + token.text
                                                  : cpp_name(token));
    }
    for (Index i = 1; target != Target::opencl && i + 1 < words_.size(); ++i) {
        to_cpp(i);
    }
    for (const Function &function : s_.functions) {
        pass_item(function);
    }
}

void Text::pass_item(const Function &function) {
    const Index open = function.name + 1;
    words_[open] += function.parameters.empty() ? "hs_item_type hs_item" : "hs_item_type hs_item,";
    if (function.parameters.empty()) {
        erase({open + 1, s_[open].partner});
    }
    for (const Index call : function.calls) {
        const bool is_barrier = s_[call].is("barrier") && target_ != Target::opencl;
        if (s_[call].among(queries) || is_barrier) {
            words_[call] = "hs_" + s_[call].text;
        } else if (s_.function(s_[call].text) == nullptr) {
            if (target_ != Target::opencl) {
                rename_builtin(call);
            }
            continue;
        }
        words_[call + 1] += s_[call + 2].is(")") ? "hs_item" : "hs_item,";
        words_[call + 1] += is_barrier ? std::to_string(s_.site(call)) + ',' : "";
    }
}

void Text::to_cpp(Index i) {
    const Token &token = s_[i];
    std::string &word = words_[i];
    if (token.among("kernel global local private register")) {
        word.clear();
    } else if (token.is("constant")) {
        Span specifiers{i, i};
        for (; s_[specifiers.begin - 1].kind == Token::word; --specifiers.begin) {
        }
        for (; s_[specifiers.end].kind == Token::word; ++specifiers.end) {
        }
        word = s_.find(specifiers, "const") != 0 ? "" : "const";
    } else if (token.is("restrict")) {
        word = "__restrict";
    } else if (token.among("<< >>")) {
        word += "hs_shift{}" + token.text;
    } else if (token.among("<<= >>=")) {
        word += "hs_shift{}=";
    } else if (token.kind == Token::word && s_[i - 1].is(".")) {
        select_lanes(i);
    } else if (s_[i - 1].is("(") && s_[i + 1].is(")") && s_[i + 2].is("(") && s_.lanes(i) != 0) {
        // (float4)(a, b) is a literal, but (float4)(float)a is two casts.
        const Token &after = s_[s_[i + 2].partner + 1];
        if (after.kind == Token::symbol && !after.is("(") && !lanes_of(s_[i + 3].text)) {
            words_[i - 1].clear();
            words_[i + 1].clear();
        }
    }
}

/// Whether the operand that ends at this token is plainly a vector.
bool Text::ends_vector(Index last) const {
    while (s_[last].is("]")) {
        last = s_[last].partner - 1;
    }
    const auto is_vector = [&](const Variable *one) {
        return s_.lanes(one->specifiers.end - 1) != 0;
    };
    if (const auto variable = s_.meaning.find(last); variable != s_.meaning.end()) {
        return is_vector(variable->second);
    }
    std::vector<const Variable *> named;
    std::ranges::copy_if(s_.members, std::back_inserter(named),
                         [&](const Variable *one) { return s_[one->name].is(s_[last].text); });
    return words_[last].starts_with("hs_") ||
           (!named.empty() && std::ranges::all_of(named, is_vector));
}

void Text::select_lanes(Index i) {
    const Token &name = s_[i];
    const auto is_named = [&](const Variable *member) { return s_[member->name].is(name.text); };
    if (std::ranges::any_of(s_.members, is_named) && !ends_vector(i - 2)) {
        return;
    }
    const bool set = s_[i + 1].assigns();
    if (name.among("lo hi even odd")) {
        words_[i] = std::string("hs_half<") + (name.among("hi odd") ? "1," : "0,") +
                    (name.among("even odd") ? "2," : "1,") + (set ? "true>()" : "false>()");
    } else if (const std::string list = components(name.text); !list.empty()) {
        const bool several = list.find(',') != std::string::npos;
        words_[i] = (!several ? "hs_at<" : set ? "hs_set<" : "hs_get<") + list + ">()";
    }
}

void Text::rename_builtin(Index i) {
    std::string_view rest = s_[i].text;
    if (s_[i].among("read_mem_fence write_mem_fence")) {
        words_[i] = "mem_fence";
    } else if (take(rest, "as_") && lanes_of(rest) != 0) {
        words_[i] = "hs_as<" + std::string(rest) + '>';
    } else if (take(rest = s_[i].text, "convert_")) {
        const std::string type(rest.substr(0, rest.find('_')));
        rest.remove_prefix(type.size());
        const bool saturate = take(rest, "_sat");
        const Token rounding{.text = std::string(rest)};
        if (lanes_of(type) == 0 || (!rest.empty() && !rounding.among("_rte _rtz _rtp _rtn"))) {
            return;
        }
        if ((type.starts_with("float") || type.starts_with("double")) &&
            (saturate || rounding.among("_rtz _rtp _rtn"))) {
            throw CompileError(s_[i],
                               "the portable subset converts to floating point to nearest only");
        }
        words_[i] = "hs_convert<" + type + (saturate ? ",true,'" : ",false,'") +
                    (rest.empty() ? 'z' : rest.back()) + "'>";
    }
}

void Text::erase(Span span) {
    for (Index i = span.begin; i < span.end; ++i) {
        words_[i].clear();
    }
}

std::string Text::at(Index token) const {
    return "\n#line " + std::to_string(s_[token].line) + " \"" + s_[token].file + "\"\n";
}

std::string Text::print(Span span) const {
    std::string out;
    for (Index i = span.begin; i < span.end; ++i) {
        const Token &token = s_[i];
        const Token &previous = s_[i - 1];
        if (token.unroll >= 0 && token.among("for while do")) {
            const std::string count = token.unroll == 0 ? "" : std::to_string(token.unroll);
            out += target_ != Target::cpu
                       ? "\n#pragma unroll " + count
                       : "\n#pragma GCC unroll " + (count.empty() ? "64" : count);
        }
        if (i == span.begin || token.unroll >= 0 || token.file != previous.file ||
            token.line - previous.line > 4) {
            out += at(i);
        } else {
            out.append(token.line - previous.line, '\n');
        }
        const std::size_t column = out.size() - out.rfind('\n');
        const bool apart = column != 1 && (token.kind != Token::symbol ||
                                           previous.column + previous.text.size() != token.column);
        out.append(std::max<std::size_t>(token.column, column + (apart ? 1 : 0)) - column, ' ');
        out += words_[i];
    }
    return out + '\n';
}

std::string Text::join(Span span) const {
    std::string out;
    for (Index i = span.begin; i < span.end; ++i) {
        out += words_[i] + ' ';
    }
    return out;
}

std::string Text::alias(const Variable &variable, const std::string &type) const {
    return at(variable.name) + "typedef " + join(variable.specifiers) +
           join({variable.declarator.begin, variable.name}) + type +
           join({variable.name + 1, variable.declarator.end}) + ";\n";
}

} // namespace hetsched::clc
