// SPDX-License-Identifier: MIT
// Copies a function, and turns the parts of expressions that C++ cannot jump into or out of into
// statements: statement expressions, and if asked, barriers and the calls that lead to them.
#pragma once

#include "tree.hpp"

namespace hetsched::clc {

class Lowering {
  public:
    Lowering(Tree &tree, bool inlines_barriers)
        : tree_(tree), inlines_barriers_(inlines_barriers) {}

    /// The copy shares only `local` and `constant` variables with the original. Call this once.
    Function &copy(const Function &original);

  private:
    using Statements = std::vector<Statement *>;

    /// The function itself, or one inlined call.
    struct Instance {
        const Function *function = nullptr;
        std::string calls; ///< the places of those that lead here, for messages
        std::map<const Variable *, Variable *> variables{};
        std::map<const Variable *, Expression *> arguments{}; ///< that stand for their parameters
        std::map<unsigned, unsigned> labels{};
        Variable *result = nullptr;
        unsigned end = 0; ///< the label after an inlined body; 0 in the function itself
    };

    // lower_statements.cpp
    Statement &emit(Statement::Kind kind, Expression *value = nullptr);
    void emit_jump(Statement::Kind kind, unsigned label);
    void emit_barrier(const Expression &call);
    template <typename Fill> Statement *block(Fill fill);
    Variable &copy_of(const Variable &original);
    void declare(Variable &variable, Expression *initialiser);
    void declaration(const Variable &original);
    void statement(const Statement &s);
    void loop(const Statement &s);
    void finish(const Statement &s);
    void branches(const Expression &e, Variable *result);
    Expression *inline_call(const Expression &call);
    Expression *statement_value(const Expression &e);
    void survey(Statement &s);

    // lower_expressions.cpp. An expression becomes statements, which are emitted, and what is left
    // of it, which has to be evaluated next.
    bool needs_statements(const Expression &e);
    [[nodiscard]] bool is_stable(const Expression &e, const Expression &during) const;
    Expression *add(Expression made);
    Expression *number(int value);
    Expression *name(Variable &variable);
    Variable *temporary(const Type &type, Expression *initialiser = nullptr);
    void store(Variable *variable, Expression *value);
    Expression *kept(const Expression &e, const Expression &during);
    Expression *pinned(const Expression &e, const Expression &during);
    Expression *list(const Expression &e, const Expression *during);
    Expression *value(const Expression &e);
    void survey(Expression &e);

    Tree &tree_;
    bool inlines_barriers_;
    Function *made_ = nullptr;
    Instance *instance_ = nullptr;
    Statements *out_ = nullptr;
    Place place_;
    std::vector<const Variable *> in_scope_;
    unsigned next_round_ = 0; ///< the label that `continue` goes to, if it cannot stay as it is
    std::map<const Expression *, bool> needs_statements_;
    std::vector<std::pair<Statement *, std::string>> barrier_calls_; ///< with Instance::calls
};

} // namespace hetsched::clc
