// SPDX-License-Identifier: MIT
// Rejects code outside the portable subset. Anything else outside it has no declaration in the
// generated C++, so the C++ compiler rejects it.
#include "syntax.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

struct Unsupported {
    std::string_view words; ///< one that ends in * is a prefix
    std::string_view remedy;
};

constexpr Unsupported unsupported[] = {
    {"image1d_* image2d_* image3d_* sampler_t read_image* write_image* get_image_* read_only "
     "write_only __read_only __write_only",
     "use a buffer in place of an image"},
    {"half half2 half3 half4 half8 half16 vload_half* vstore_half* vloada_half* vstorea_half*",
     "use float"},
    {"printf", "write to a buffer"},
    {"async_work_group_* wait_group_events event_t", "copy in a loop, then call barrier"},
    {"atom_add atom_sub atom_inc atom_dec atom_min atom_max atom_and atom_or atom_xor atom_xchg "
     "atom_cmpxchg atomic_fetch_* atomic_load* atomic_store* atomic_int atomic_uint",
     "use atomic_add and its kin, on 32 bits"},
    {"work_group_barrier work_group_reduce_* work_group_scan_* work_group_broadcast "
     "sub_group_barrier sub_group_reduce_* sub_group_broadcast get_sub_group_* enqueue_kernel",
     "use local memory and barrier, as in OpenCL C 1.2"},
    {"goto", "use break, continue or return"},
    {"extern auto asm typeof :: ... _Bool _Complex _Generic _Atomic", "use plain OpenCL C 1.2"},
    {"hs_* HS_* __*", "names that begin hs_, HS_ or __ are reserved"},
};

bool matches(const Token &token, std::string_view words) {
    for (std::size_t start = 0; start < words.size();) {
        const std::size_t stop = std::min(words.find(' ', start), words.size());
        const std::string_view word = words.substr(start, stop - start);
        if (word.ends_with('*') ? token.text.starts_with(word.substr(0, word.size() - 1))
                                : token.is(word)) {
            return true;
        }
        start = stop + 1;
    }
    return false;
}

void check_token(const Syntax &s, Index i) {
    const Token &token = s[i];
    for (const auto &[words, remedy] : unsupported) {
        if (matches(token, words)) {
            throw CompileError(token, "'" + token.text + "' is outside the portable subset; " +
                                          std::string(remedy));
        }
    }
    if (token.text.starts_with('"')) {
        throw CompileError(token, "strings are outside the portable subset; use an array of char");
    }
    if ((token.is("long") && s[i + 1].among("long double")) ||
        (token.kind == Token::number &&
         (token.text.ends_with("ll") || token.text.ends_with("LL")))) {
        throw CompileError(token, "no type is wider than long and double, which have 64 bits");
    }
    if (token.is("[") && s[i - 1].kind != Token::word && !s[i - 1].among(") ] *")) {
        throw CompileError(token, "'[' must follow an array or a pointer; give elements in order");
    }
}

void check_kernel_parameter(const Syntax &s, const Variable &parameter) {
    const Token &at = s[parameter.specifiers.begin];
    if (parameter.is_array || parameter.pointers > 1 || s[parameter.declarator.begin].is("(")) {
        throw CompileError(
            at, "a kernel's parameter is a value or a plain pointer; write 'type *name'");
    }
    if (parameter.pointers == 1 && s.find(parameter.specifiers, "global local constant") == 0) {
        throw CompileError(at,
                           "a kernel's pointer needs an address space: global, constant or local");
    }
    if (parameter.pointers == 0 && s.has(parameter, "bool size_t ptrdiff_t")) {
        throw CompileError(at, "this type's size differs between devices; use int, uint or ulong");
    }
}

void check_variable(const Syntax &s, const Function &function, const Variable &variable) {
    const Token &name = s[variable.name];
    if (s.find(variable.specifiers, "static") != 0) {
        throw CompileError(name, "a function has no static variables; make it constant, outside");
    }
    if (variable.pointers == 0 && s.find(variable.specifiers, "global") != 0) {
        throw CompileError(name, "only a pointer can be declared global; pass a buffer");
    }
    if (!s.is_local(variable)) {
        return;
    }
    if (!function.is_kernel || variable.scope.end != function.body.end - 1) {
        throw CompileError(name, "local memory is declared in a kernel's outermost block only");
    }
    if (!variable.initialiser.empty()) {
        throw CompileError(name,
                           "local memory has no initialiser; assign to it, then call barrier");
    }
    if (std::ranges::any_of(function.variables, [&](const Variable *other) {
            return other->specifiers.begin == variable.specifiers.begin && other->pointers != 0;
        })) {
        throw CompileError(name, "declare local memory and pointers to it in separate statements");
    }
}

void check_function(const Syntax &s, const Function &function) {
    const Token &name = s[function.name];
    if (!function.body.empty() && s.function(name.text) != &function) {
        throw CompileError(name,
                           "'" + name.text + "' is defined again later; give each its own name");
    }
    if (function.is_kernel && !s[function.name - 1].is("void")) {
        throw CompileError(name, "a kernel returns void; write results to a buffer");
    }
    for (const Variable *parameter : function.parameters) {
        if (parameter->name == 0 && !function.body.empty()) {
            throw CompileError(s[parameter->specifiers.begin], "this parameter needs a name");
        }
        if (parameter->pointers == 0 && !parameter->is_array &&
            s.find(parameter->specifiers, "global local constant") != 0) {
            throw CompileError(s[parameter->specifiers.begin], "a value has no address space");
        }
        if (function.is_kernel) {
            check_kernel_parameter(s, *parameter);
        }
    }
    for (const Variable *variable : function.variables) {
        check_variable(s, function, *variable);
    }
    for (const Index call : function.calls) {
        const Function *callee = s.function(s[call].text);
        if (callee != nullptr && callee->is_kernel) {
            throw CompileError(s[call], "a kernel cannot be called; move its work to a function");
        }
        if (callee != nullptr && callee->body.empty()) {
            throw CompileError(s[call],
                               "'" + s[call].text + "' is never defined; #include its source");
        }
    }
    static_cast<void>(s.reachable(function));
}

} // namespace

void check_words(const Syntax &s) {
    for (Index i = 1; i + 1 < s.source.tokens.size(); ++i) {
        check_token(s, i);
    }
}

void check(const Syntax &s) {
    for (const Variable *global : s.globals) {
        if (global->is_type && s.is_local(*global)) {
            throw CompileError(s[global->name],
                               "write 'local' on the variable, and not in a typedef");
        }
        if (!global->is_type && (s.find(global->specifiers, "constant") == 0 ||
                                 global->initialiser.empty() || global->pointers != 0)) {
            throw CompileError(s[global->name],
                               "a variable outside a function must be constant data "
                               "with a value; pass anything else in a buffer");
        }
    }
    for (const Variable *member : s.members) {
        const Index type = member->specifiers.end - 1;
        const unsigned bytes = s[type].text.find("char") != std::string::npos    ? 1
                               : s[type].text.find("short") != std::string::npos ? 2
                               : matches(s[type], "long* ulong* double*")        ? 8
                                                                                 : 4;
        if (member->pointers == 0 && s.lanes(type) * bytes > 16) {
            throw CompileError(s[type], "a struct holds no vector of over 16 bytes; use an array");
        }
    }
    for (const Function &function : s.functions) {
        check_function(s, function);
    }
    if (std::ranges::none_of(s.functions, [](const Function &function) {
            return function.is_kernel && !function.body.empty();
        })) {
        throw CompileError(s.source.tokens.back(), "the file defines no kernel");
    }
}

} // namespace hetsched::clc
