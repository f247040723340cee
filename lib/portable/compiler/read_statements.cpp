// SPDX-License-Identifier: MIT
// Statements.
#include "reader.hpp"

#include <utility>

namespace hetsched::clc {

void Reader::loop_body(CXCursor body, Statement &made) {
    made.children.push_back(statement(body));
    if (const auto count = source_.unrolls.find(made.span.begin); count != source_.unrolls.end()) {
        made.unroll = count->second;
    }
    function_->loops.push_back(&made);
}

/// libclang leaves out the empty clauses, so each is known by the semicolons before it.
void Reader::for_loop(CXCursor cursor, Statement &made) {
    const Cursors clauses = children_of(cursor);
    auto clause = clauses.begin();
    const Token &open = unit_.token_from(unit_.token_from(made.span.begin).span.end);
    const Token *at = &open + 1;
    Statement *first = at->text == ";" ? &tree_.statements.emplace_back() : statement(*clause++);
    made.children.push_back(first);
    if (at->text != ";") {
        at = first->value != nullptr ? &unit_.token_from(first->value->outer.end)
                                     : &unit_.token_before(first->span.end);
    }
    if (at[1].text != ";") {
        made.value = expression(*clause++);
    }
    if (clause + 1 != clauses.end()) {
        made.step = expression(*clause);
    }
    loop_body(clauses.back(), made);
}

unsigned Reader::label_number(CXCursor label) {
    const auto [known, fresh] = labels_.try_emplace(span_of(label).begin);
    return known->second = fresh ? ++tree_.labels : known->second;
}

Expression *Reader::statement_expression(CXCursor cursor) {
    if (function_ == nullptr) {
        return literal(cursor);
    }
    Statement &body = *statement(children_of(cursor).at(0));
    const Type &type = type_of(cursor);
    if (type.kind != Type::none) {
        // The value is that of the last statement that is not empty, and it may have labels.
        auto last = body.children.end() - 1;
        for (; (*last)->kind == Statement::block; --last) {
        }
        Statement *at = *last;
        for (; at->kind != Statement::evaluate; at = at->children.at(0)) {
        }
        body.value = converted(std::exchange(at->value, nullptr), type);
        at->kind = Statement::block;
    }
    return add({.kind = Expression::statements, .type = &type, .body = &body, .has_effects = true});
}

/// In clang's tree each label holds the next, so a long run of them would be too deep.
void Reader::labels(CXCursor cursor, Statement &made) {
    made.kind = Statement::labelled;
    while (cursor.kind == CXCursor_CaseStmt || cursor.kind == CXCursor_DefaultStmt) {
        const Cursors children = children_of(cursor);
        made.labels.push_back(cursor.kind == CXCursor_CaseStmt
                                  ? converted(literal(children[0]), *switch_type_)
                                  : nullptr);
        cursor = children.back();
    }
    made.children.push_back(statement(cursor));
}

Statement *Reader::statement(CXCursor cursor) {
    const Nesting nesting(depth_, cursor);
    const Cursors children = children_of(cursor);
    if (cursor.kind == CXCursor_UnexposedStmt && children.size() == 1) {
        return statement(children[0]); // without its attributes
    }
    Statement &made = tree_.statements.emplace_back();
    made.place = place_of(cursor);
    made.span = span_of(cursor);
    switch (cursor.kind) {
    case CXCursor_NullStmt:
    case CXCursor_CompoundStmt:
        for (const CXCursor child : children) {
            made.children.push_back(statement(child));
        }
        break;
    case CXCursor_LabelStmt:
        made.kind = Statement::target;
        made.label = label_number(cursor);
        made.children.push_back(statement(children.back()));
        break;
    case CXCursor_GotoStmt:
        made.kind = Statement::jump;
        made.label = label_number(clang_getCursorReferenced(children.at(0)));
        function_->has_goto = true;
        break;
    case CXCursor_DeclStmt:
        made.kind = Statement::declarations;
        for (const CXCursor child : children) {
            if (child.kind == CXCursor_VarDecl &&
                clang_Cursor_hasVarDeclExternalStorage(child) == 0) {
                if (Variable &one = variable(child); one.space != Space::constant) {
                    made.variables.push_back(&one);
                }
            }
        }
        break;
    case CXCursor_IfStmt:
        made.kind = Statement::branch;
        made.value = expression(children[0]);
        for (const CXCursor child : std::span(children).subspan(1)) {
            made.children.push_back(statement(child));
        }
        break;
    case CXCursor_ForStmt:
        made.kind = Statement::loop;
        for_loop(cursor, made);
        break;
    case CXCursor_WhileStmt:
        made.kind = Statement::loop;
        made.value = expression(children[0]);
        made.children.push_back(&tree_.statements.emplace_back());
        loop_body(children[1], made);
        break;
    case CXCursor_DoStmt:
        made.kind = Statement::do_loop;
        loop_body(children[0], made);
        made.value = expression(children[1]);
        break;
    case CXCursor_SwitchStmt: {
        made.kind = Statement::select;
        made.value = expression(children[0]);
        const Type *outer = std::exchange(switch_type_, made.value->type);
        made.children.push_back(statement(children[1]));
        switch_type_ = outer;
        break;
    }
    case CXCursor_CaseStmt:
    case CXCursor_DefaultStmt:
        labels(cursor, made);
        break;
    case CXCursor_BreakStmt:
        made.kind = Statement::leave;
        break;
    case CXCursor_ContinueStmt:
        made.kind = Statement::next;
        break;
    case CXCursor_ReturnStmt:
        made.kind = Statement::finish;
        if (!children.empty()) {
            made.value = function_->results.emplace_back(expression(children[0]));
        }
        break;
    default:
        if (clang_isExpression(cursor.kind) == 0) {
            throw CompileError(made.place, "this statement is outside the portable subset");
        }
        made.kind = Statement::evaluate;
        made.value = expression(cursor);
    }
    return &made;
}

} // namespace hetsched::clc
