// SPDX-License-Identifier: MIT
#include "types.hpp"

#include <fmt/core.h>

#include <bit>

namespace hetsched::clc {
namespace {

constexpr std::size_t most_visits = 1U << 26;

} // namespace

const Type &Types::intern(Type type) {
    const Type *&known = named_[type.name];
    if (known == nullptr) {
        known = &storage_.emplace_back(std::move(type));
    }
    return *known;
}

const Type &Types::integer(std::size_t bytes, bool is_signed) {
    constexpr const char *names[] = {"char", "short", "int", "long"};
    const std::string name = names[std::countr_zero(bytes)];
    return intern({Type::integer,
                   !is_signed   ? 'u' + name
                   : bytes == 1 ? "hs_char"
                                : name,
                   bytes, bytes, is_signed});
}

const Type &Types::vector_of(const Type &lane, std::size_t count) {
    const std::size_t bytes = lane.bytes * std::bit_ceil(count);
    return intern({Type::vector,
                   (lane.name == "hs_char" ? "char" : lane.name) + std::to_string(count), bytes,
                   bytes, lane.is_signed, &lane, count});
}

const Type &Types::pointer_to(const Type &element) {
    return intern({Type::pointer, element.name + " *", 8, 8, false, &element});
}

const Type &Types::record(CXType type, CXCursor user) {
    const CXCursor declaration = clang_getTypeDeclaration(type);
    const auto [known, fresh] = records_.try_emplace(clang_getCanonicalCursor(declaration));
    if (!fresh) {
        return *known->second;
    }
    Type &made = storage_.emplace_back(
        Type{.kind = Type::record, .name = "hs_record" + std::to_string(records_.size())});
    known->second = &made;
    made.is_union = declaration.kind == CXCursor_UnionDecl;
    if (clang_Type_getSizeOf(type) < 0) {
        return made;
    }
    made.bytes = clang_Type_getSizeOf(type);
    made.alignment = clang_Type_getAlignOf(type);
    if (made.bytes == 0) {
        throw CompileError(place_of(user), "a struct or a union needs a member");
    }
    std::vector<CXCursor> fields;
    clang_Type_visitFields(
        type,
        [](CXCursor field, CXClientData list) {
            static_cast<std::vector<CXCursor> *>(list)->push_back(field);
            return CXVisit_Continue;
        },
        &fields);
    std::size_t members = 0;
    for (const CXCursor field : fields) {
        const Type &part = read(clang_getCursorType(field), field);
        made.fields.push_back({is_anonymous(field) ? "" : name_of(field), &part, 0});
        members += 1 + members_[&part];
    }
    // libclang visits every nested member for each offset that it gives.
    if (members * fields.size() > most_visits) {
        throw CompileError(place_of(declaration), "this has too many nested members; use arrays");
    }
    members_[&made] = members;
    for (std::size_t i = 0; i < fields.size(); ++i) {
        made.fields[i].offset = clang_Cursor_getOffsetOfField(fields[i]) / 8;
    }
    return made;
}

const Type &Types::read(CXType type, CXCursor user) {
    const Nesting nesting(depth_, user);
    type = clang_getCanonicalType(type);
    const auto count = static_cast<std::size_t>(clang_getNumElements(type));
    switch (type.kind) {
    case CXType_Void:
        return intern({Type::none, "void"});
    case CXType_Bool:
        return intern({Type::boolean, "bool", 1, 1});
    case CXType_Char_S:
    case CXType_SChar:
    case CXType_Short:
    case CXType_Int:
    case CXType_Long:
        return integer(clang_Type_getSizeOf(type), true);
    case CXType_UChar:
    case CXType_UShort:
    case CXType_UInt:
    case CXType_ULong:
        return integer(clang_Type_getSizeOf(type), false);
    case CXType_Float:
        return intern({Type::real, "float", 4, 4});
    case CXType_Double:
        return intern({Type::real, "double", 8, 8});
    case CXType_Half: // it is only ever pointed to
        return integer(2, false);
    case CXType_OCLEvent:
        return integer(8, false);
    case CXType_Enum:
        return read(clang_getEnumDeclIntegerType(clang_getTypeDeclaration(type)), user);
    case CXType_Pointer:
        return pointer_to(read(clang_getPointeeType(type), user));
    case CXType_Record:
        return record(type, user);
    case CXType_ExtVector: {
        const Type &lane = read(clang_getElementType(type), user);
        if (lane.kind != Type::boolean && count > 1 && (count <= 4 || count == 8 || count == 16)) {
            return vector_of(lane, count);
        }
        break;
    }
    case CXType_ConstantArray:
        if (count != 0) {
            const Type &element = read(clang_getElementType(type), user);
            return intern({Type::array, fmt::format("hs_array<{}, {}>", element.name, count),
                           element.bytes * count, element.alignment, false, &element, count});
        }
        break;
    case CXType_LongLong:
    case CXType_ULongLong:
    case CXType_LongDouble:
        throw CompileError(place_of(user),
                           "no type is wider than long and double, which have 64 bits");
    default:
        break;
    }
    throw CompileError(place_of(user), "the type '" + to_string(clang_getTypeSpelling(type)) +
                                           "' is outside the portable subset");
}

Space space_of(CXType type) {
    const unsigned number = clang_getAddressSpace(clang_getCanonicalType(type));
    return number <= static_cast<unsigned>(Space::constant) ? static_cast<Space>(number)
                                                            : Space::other;
}

Space space_pointed_to(CXCursor pointer) {
    // libclang gives an array's type for a parameter that is declared as one.
    const CXType type = clang_getCanonicalType(clang_getCursorType(pointer));
    return space_of(type.kind == CXType_Pointer ? clang_getPointeeType(type) : type);
}

std::vector<std::size_t> path_to_member(const Type &record, const std::string &name) {
    for (std::size_t i = 0; i < record.fields.size(); ++i) {
        const Type::Field &field = record.fields[i];
        if (field.name == name) {
            return {i};
        }
        if (field.name.empty()) {
            if (auto path = path_to_member(*field.type, name); !path.empty()) {
                path.insert(path.begin(), i);
                return path;
            }
        }
    }
    return {};
}

} // namespace hetsched::clc
